"""A process's limiters, one for each kind of caller. One that is off is None."""

from core.rates.addresses import Addresses
from core.rates.limiter import CostLimiter, Limiter
from core.rates.rate import Rate, parse_rate
from core.rates.sharing import Sharing
from core.settings.callers import CallerSettings


class RateLimits:
    """A process's limiters, one for each kind of caller. A limiter that is turned off is None."""

    def __init__(self, settings: CallerSettings, sync: Sharing | None = None) -> None:
        def limiter(name: str, text: str) -> Limiter | None:
            rate = parse_rate(text)
            return Limiter(name, rate, sync) if rate else None

        def cost_limiter(name: str, text: str) -> CostLimiter | None:
            if rate := parse_rate(text):
                cost = rate.requests * settings.rate_limit_cost_per_request
                return CostLimiter(f"{name}-cost", Rate(cost, rate.seconds), sync)
            return None

        self.addresses = Addresses(settings.trusted_proxies)
        self.anonymous = limiter("anonymous", settings.rate_limit_anonymous)
        self.user = limiter("user", settings.rate_limit_user)
        self.partner = limiter("partner", settings.rate_limit_partner)
        self.anonymous_cost = cost_limiter("anonymous", settings.rate_limit_anonymous)
        self.user_cost = cost_limiter("user", settings.rate_limit_user)
        self.partner_cost = cost_limiter("partner", settings.rate_limit_partner)
        self.station = limiter("station", settings.rate_limit_station)
        # These three count separately, so that an app with a stale token or a station with an old key cannot
        # block sign-ins from the same address.
        self.bad_tokens = limiter("bad-token", settings.failed_sign_in_rate)
        self.bad_keys = limiter("bad-key", settings.failed_sign_in_rate)
        self.failed_sign_ins = limiter("failed-sign-in", settings.failed_sign_in_rate)
