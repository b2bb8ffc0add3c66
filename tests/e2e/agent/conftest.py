import pytest

from harness import programs
from harness.programs import AFTER_INLINING, INSTRUMENT, IS_EMULATED, SHARED, STATIC, build, sanitizers

RECIPES = {
    "gcc-O0": ("gcc", ("-O0", *INSTRUMENT), SHARED),
    "gcc-O2": ("gcc", ("-O2", *INSTRUMENT), SHARED),
    "gcc-O3-static": ("gcc", ("-O3", *INSTRUMENT), STATIC),
    "clang-O0": ("clang", ("-O0", *INSTRUMENT), SHARED),
    "clang-O2": ("clang", ("-O2", *INSTRUMENT), STATIC),
    "clang-O2-after-inlining": ("clang", ("-O2", *AFTER_INLINING), SHARED),
}
# Between them they have both compilers, both kinds of hook and both ways to link.
QUICK_RECIPES = {"gcc-O2", "clang-O2", "clang-O2-after-inlining"}


class Recipe:
    def __init__(self, name):
        self.compiler, self.flags, self.libraries = RECIPES[name]
        self.counts_inlined = "after-inlining" not in name

    def build(self, source):
        return build(source, self.compiler, self.flags, self.libraries)


# A sanitized agent brings gcc's runtime, which clang's programs cannot share; only gcc cross-compiles here.
@pytest.fixture(
    params=[
        pytest.param(name, marks=() if name in QUICK_RECIPES else pytest.mark.slow)
        for name in RECIPES
        if name.startswith("gcc") or not (sanitizers() or IS_EMULATED)
    ]
)
def recipe(request):
    """Each way of building an instrumented program."""
    return Recipe(request.param)


def pytest_generate_tests(metafunc):
    test = metafunc.definition
    # A sanitized or emulated agent cannot be preloaded.
    if test.get_closest_marker("not_launched") or sanitizers() or IS_EMULATED:
        return
    if marker := test.get_closest_marker("also_launched"):
        launched = pytest.param(
            True, id="launched", marks=() if marker.kwargs.get("quick") else pytest.mark.slow
        )
        metafunc.parametrize("is_launched", [pytest.param(False, id="alone"), launched], indirect=True)


@pytest.fixture(scope="module", autouse=True)
def is_launched(request):
    """Whether the test's programs run under `emberline run`. Those marked `also_launched` run both ways."""
    programs.is_launching = getattr(request, "param", False)
    yield programs.is_launching
    programs.is_launching = False
