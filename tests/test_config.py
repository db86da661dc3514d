import pytest

from inkmill import config
from inkmill.errors import InkmillError
from inkmill.recipes.configs import RECIPES
from tests.support import ROOT


def resolved(preset=None, *overrides, file=None):
    return config.resolve("illustrator", *config.gather("illustrator", preset, file, overrides))


def test_the_presets_are_the_papers_table_2():
    def row(name):
        keys = resolved(name)
        return keys.generator, keys.weights.style_aware_content, keys.weights.feature, keys.learning_rate

    assert {name: row(name) for name in config.preset_names("illustrator") if name not in ("default", "smoke")} == {
        "ablation-a": ("stargan2", 0, 0, 1e-4),
        "ablation-b": ("ganilla", 0, 0, 1e-5),
        "ablation-c": ("missgan", 0, 0, 1e-5),
        "ablation-d": ("missgan", 1, 0, 1e-5),
        "ablation-e": ("missgan", 1, 1, 1e-5),
        "paper": ("missgan", 0, 1, 1e-5),
    }


def test_overrides_beat_the_file_which_beats_the_preset(tmp_path):
    (tmp_path / "a.yaml").write_text("learning_rate: 2e-4\nweights:\n  cycle: 2\n  style: 3\n")
    keys = resolved("ablation-a", "weights.cycle=5", file=tmp_path / "a.yaml")
    assert (keys.learning_rate, keys.weights.cycle, keys.weights.style, keys.weights.feature) == (2e-4, 5, 3, 0)


def test_a_new_budget_replaces_the_old():
    assert [(keys.steps, keys.minutes) for keys in (resolved("smoke", "minutes=2"), resolved(None, "steps=7"))] == [
        (None, 2),
        (7, None),
    ]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbflearning_rate: 1e-4\r\nweights:\r\n  content: .5\r\n",
        "learning_rate: 1E-4\nweights.content: '0.5'  # é\n\n".encode("utf-16"),
        b"---\nlearning_rate : 0.0001 \nweights: {content: 5e-1}",
    ],
)
def test_a_file_as_people_save_it(content, tmp_path):
    (tmp_path / "a.yaml").write_bytes(content)
    assert resolved(file=tmp_path / "a.yaml") == resolved(None, "learning_rate=0.0001", "weights.content=0.5")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seed: 1\nseed: 2", "line 2: seed is set twice"),
        ("weights:\n\tcontent: 1", "line 2"),
        ("", "holds no keys"),
        ("- seed", "line 1: expected"),
        ("seed=1", "line 1: expected"),
        ("a: &a {b: *a}", "expected"),
        ("seed: !!python/object/apply:os.getpid []", "expected"),
        ("weights:\n  content: 0,5", "weights.content='0,5'"),
    ],
)
def test_a_faulty_file_is_explained(content, message, tmp_path):
    (tmp_path / "a.yaml").write_text(content)
    with pytest.raises(InkmillError, match=message):
        resolved(file=tmp_path / "a.yaml")


@pytest.mark.parametrize(
    ("preset", "override", "message"),
    [
        ("paper", "weights.cycel=1", "did you mean 'weights.cycle'"),
        (None, "weights.cycle=1", "--preset paper"),
        ("paper", "weights.cycle=nan", "weights.cycle='nan'"),
        ("paper", "weights.cycle=-1", "greater than or equal to 0"),
        ("paper", "size=100", "power of two"),
        (None, "crop=256", "larger than size"),
        (None, "minutes=none", "no budget"),
        (None, "seed", "KEY=VALUE"),
        ("papre", "seed=1", "did you mean 'paper'"),
    ],
)
def test_a_mistake_names_its_cause_and_mend(preset, override, message):
    with pytest.raises(InkmillError, match=message):
        resolved(preset, override)


def test_every_key_is_in_the_docs():
    page = (ROOT / "docs" / "config.md").read_text()
    recipes = [recipe for own in RECIPES.values() for recipe in own.values()]
    assert not [key for recipe in recipes for key in recipe().flat() if f"`{key}`" not in page]
