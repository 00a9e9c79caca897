import pytest

from gpukit import InputError
from gpukit.pipeline._config import resolve_config, variant_settings
from gpukit.sv._settings import Settings


def test_the_workflow_and_the_command_share_their_defaults():
    assert variant_settings(resolve_config({})) == Settings()


def test_values_as_the_command_line_and_yaml_give_them():
    config = resolve_config(
        {
            "windows": {"size": "500", "signals": "Span, ratio"},
            "circular": 1,
            "contig_ploidy": {2: "1"},
            "device": "CPU",
            "outdir": 2024,
            "mark_duplicates": "no",
            "structures": None,
        }
    )
    expected = Settings(window_size=500, signals=("span", "ratio"), circular=("1",), contig_ploidy={"2": 1})
    assert variant_settings(config) == expected
    assert (config["device"], config["outdir"], config["mark_duplicates"]) == ("cpu", "2024", False)
    assert config["structures"] == resolve_config({})["structures"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"refrence": "x"}, "unknown key 'refrence'. Did you mean 'reference'"),
        ({"Ploidy": 1}, "Did you mean 'ploidy'"),
        ({"window": {}}, "Did you mean 'windows'"),
        ({"windows": {"stp": 1}}, "Did you mean 'step', under 'windows'"),
        ({"min_size": 30}, "Did you mean 'min_size', under 'variants'"),
        ({"xyzzy": 1}, "The keys here are: reference"),
        ({"windows": 200}, "'windows' must be a group"),
        ({"windows": {"size": 0}}, "'windows.size' is wrong"),
        ({"ploidy": 1.5}, "'ploidy' is wrong"),
        ({"ploidy": 0}, "ploidy must be from 1"),
        ({"device": "cuda"}, "'cuda' is not one of"),
    ],
)
def test_wrong_settings_name_the_key(given, message):
    with pytest.raises(InputError, match=message):
        variant_settings(resolve_config(given))
