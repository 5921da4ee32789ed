import strawberry


@strawberry.type
class UserAreas:
    pass


@strawberry.type
class AreaQueries:
    pass


@strawberry.type
class AreaMutations:
    pass
