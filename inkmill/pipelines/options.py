"""The limits of `illustrate`'s options. They need no model, so the command line checks them before loading one."""

from numbers import Integral, Real

from inkmill.errors import InkmillError

MAX_SEED = 2**32 - 1
DETAIL_RANGE = (32, 2048)


def check(*, strength: float, detail: int | None, seed: int | None, **other_styles: object) -> None:
    given = [name for name, value in ({"seed": seed} | other_styles).items() if value is not None]
    if len(given) > 1:
        raise InkmillError(f"{' and '.join(given)} each choose the style; give only one", given[-1])
    if not (isinstance(strength, Real) and 0 <= strength <= 1):
        raise InkmillError(f"strength {strength!r} is out of range; give a number from 0 to 1", "strength")
    for name, value, (least, most) in (("seed", seed, (0, MAX_SEED)), ("detail", detail, DETAIL_RANGE)):
        if value is not None and not (isinstance(value, Integral) and least <= value <= most):
            raise InkmillError(f"{name} {value!r} is out of range; give a whole number from {least} to {most}", name)
