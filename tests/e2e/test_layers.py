"""The include dependencies between the directories of each component are acyclic."""

import re

import pytest
from conftest import ROOT

# Each directory may include only the directories listed before it.
LAYERS = {
    "core": "base kernels frame schema models policy pipeline training analysis decision wire",
    "server": "base observability store access registry decisions training monitoring inference "
    "open_inference api grpc http",
}


@pytest.mark.parametrize("component", LAYERS)
def test_no_directory_includes_a_higher_layer(component):
    layers = LAYERS[component].split()
    for source in (ROOT / component).glob("*/**/*.*"):
        layer = source.relative_to(ROOT / component).parts[0]
        included = set(re.findall(rf'#include "{component}/([^/"]+)', source.read_text()))

        assert included <= set(layers[: layers.index(layer) + 1]), source
