import strawberry


@strawberry.type
class UserRules:
    pass


@strawberry.type
class RuleQueries:
    pass


@strawberry.type
class RuleMutations:
    pass
