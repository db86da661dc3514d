import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file
from torchvision.models import efficientnet_b0, vgg16
from torchvision.transforms import Normalize

import inkmill
from inkmill import config, recipes, state_dicts, tensors
from inkmill.datasets.prepare import prepare
from inkmill.engine.device import Compute
from inkmill.engine.folder import RunFolder
from inkmill.engine.loop import Loop
from inkmill.engine.team import Team
from inkmill.engine.trainer import Trainer
from inkmill.errors import InkmillError
from inkmill.losses.perceptual import fourier_distance
from inkmill.networks.efficientnet import EfficientNet
from inkmill.networks.vgg import Vgg
from inkmill.pretrained import find_efficientnet, find_vgg
from inkmill.runs import init
from tests.support import NARROW, picture, psnr, write_pictures


def test_the_paper_has_the_published_sizes_and_four_updates(make_recipe):
    recipe = make_recipe("paper")
    millions = {name: sum(p.numel() for p in net.parameters()) / 1e6 for name, net in recipe.networks.items()}
    assert millions == pytest.approx(
        {"generator": 4.93, "mapping": 2.44, "style_encoder": 20.8, "critic": 20.7}, rel=3e-3
    )
    assert [phase.trains for phase in recipe.phases] == [
        ("critic",),
        ("critic",),
        ("generator", "mapping", "style_encoder"),
        ("generator",),
    ]
    assert [recipe.weights(step)["diversity"] for step in (0, 25_000, 100_000, 200_000)] == [1, 0.75, 0, 0]


def test_the_two_content_terms_follow_their_equations(make_recipe, vgg):
    recipe = make_recipe("ablation-e", "size=64")
    trunk = vgg16().features[:9]
    trunk.load_state_dict({k: v for name, v in load_file(vgg).items() if (k := name[9:]) in trunk.state_dict()})
    batch, generator = recipe.batch(0, range(2)), recipe.model.generator
    batch.noise = None
    fake = recipe.model.draw(batch.source, recipe.model.mapping(batch.latents[0], batch.target_domain))
    terms = recipe.phases[2].loss(batch)
    torch.testing.assert_close(terms["feature"], F.l1_loss(trunk(fake), trunk(batch.source)), rtol=1e-3, atol=0)
    deepest = [generator.encode(x)[-1] for x in (fake, batch.source)]
    torch.testing.assert_close(terms["style_aware_content"], F.mse_loss(*deepest), rtol=1e-2, atol=0)


def test_dropout_is_fair_differs_in_each_translation_and_belongs_to_the_sample(make_recipe):
    recipe, tossed = make_recipe("ablation-c", *NARROW, "batch=2"), []
    encode = recipe.model.generator.encode
    recipe.model.generator.encode = lambda picture, coins: tossed.append(coins.float()) or encode(picture, coins)
    Trainer(recipe, Team()).step()
    coins = torch.cat(tossed)
    assert len(coins) == 16 and coins.unique().tolist() == [0, 2] and (coins.mean(1) - 1).abs().max() < 0.02
    assert (coins.corrcoef() - torch.eye(16)).abs().max() < 0.02
    assert torch.equal(recipe.batch(0, range(2)).noise[1:], recipe.batch(0, range(1, 2)).noise)


def test_source_and_target_domains_are_balanced_and_independent(make_recipe):
    batch = make_recipe("ablation-c", *NARROW).batch(0, range(400))
    assert (torch.bincount(2 * batch.source_domain + batch.target_domain) - 100).abs().max() < 30


@pytest.mark.parametrize("settings", [("smoke",), ("ablation-e", *NARROW, "learning_rate=1e-9")], ids=lambda s: s[0])
def test_bfloat16_trains_as_float32_does(settings, make_recipe):
    wide, narrow = (Trainer(make_recipe(*settings, f"precision={p}"), Team()).step() for p in ("float32", "bfloat16"))
    terms = [name for name in wide if not name.endswith("gradient")]
    assert [narrow[name] for name in terms] == pytest.approx([wide[name] for name in terms], rel=0.1, abs=0.05)


def test_a_whole_run_in_bfloat16_draws_as_it_does_in_float32(make_recipe, tmp_path):
    Loop(make_recipe("smoke", "steps=3", "precision=bfloat16"), RunFolder(tmp_path)).run()
    wide, narrow = (
        inkmill.load(tmp_path / "last", precision=p).illustrate(picture(0)) for p in ("float32", "bfloat16")
    )
    assert psnr(wide, narrow) > 35


@pytest.mark.parametrize("counts", [(300, 40, 3), (1,)], ids=str)
def test_uneven_and_tiny_styles_train(counts, make_recipe, tmp_path):
    for count in counts:
        write_pictures(tmp_path / "art" / f"of-{count}", count, first_seed=1000 * count, size=(20, 33))
    data = [prepare(f, tmp_path / f"{f.name}-set") for f in (write_pictures(tmp_path / "photos", 1), tmp_path / "art")]
    loop = Loop(make_recipe("smoke", "steps=5", data=data), RunFolder(tmp_path / "run"))
    loop.run()
    model = inkmill.load(tmp_path / "run" / "last")
    pictures = {model.illustrate(picture(0), style=style).tobytes() for style in model.styles}
    assert loop.trainer.skipped == 0 and len(pictures) == len(counts)
    assert abs(model.encode(picture(5))).max() < 50


def test_the_quick_recipe_learns_each_artists_paper(make_recipe, datasets, tmp_path):
    for artist, colour in (("a-red", "#f00"), ("b-green", "#0f0")):
        for seed in range(4):
            tinted = Image.blend(picture(seed), Image.new("RGB", (80, 64), colour), 0.7)
            tinted.save(write_pictures(tmp_path / "art" / artist, 0) / f"{seed}.png")
    data = datasets[0], prepare(tmp_path / "art", tmp_path / "set")
    Loop(make_recipe("smoke", "steps=120", data=data), RunFolder(tmp_path / "run")).run()
    model = inkmill.load(tmp_path / "run" / "last")
    for channel, artist in enumerate(model.styles):
        for style in ({"style": artist}, {"reference": tmp_path / "art" / artist / "0.png"}):
            means = model.illustrate(picture(77), **style).resize((1, 1)).getpixel((0, 0))
            assert means[channel] > means[1 - channel] + 60


def test_efficientnet_is_torchvisions():
    state, theirs = load_file(find_efficientnet()), efficientnet_b0().features[:7].eval()
    parts = ["conv_stem", "bn1"]
    for stage, blocks in enumerate(theirs[1:]):
        layers = ["conv_pw", "bn1", "conv_dw", "bn2", "se.conv_reduce", "se.conv_expand", "conv_pwl", "bn3"]
        layers = layers if stage else ["conv_dw", "bn1", *layers[4:6], "conv_pw", "bn2"]
        parts += [f"blocks.{stage}.{number}.{layer}" for number in range(len(blocks)) for layer in layers]
    for part, layer in zip(parts, [own for own in theirs.modules() if hasattr(own, "weight")], strict=True):
        layer.load_state_dict({name: state[f"{part}.{name}"] for name in layer.state_dict()})
    pictures = tensors.from_pictures([picture(0), picture(1)], torch.device("cpu"))
    normal = Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])((pictures + 1) / 2)
    torch.testing.assert_close(
        EfficientNet(find_efficientnet())(pictures).stages[-1], theirs(normal), atol=2e-3, rtol=1e-3
    )


@pytest.mark.parametrize("settings", [("smoke",), ("ablation-c", *NARROW)], ids=lambda s: s[0])
def test_the_fourier_term_is_a_choice_in_both_recipes(settings, make_recipe):
    terms = Trainer(make_recipe(*settings, "weights.fourier=1"), Team()).step()
    assert min(value for name, value in terms.items() if name.endswith("/fourier")) > 0
    wave = torch.cos(torch.arange(8) * torch.pi / 2).expand(1, 1, 8, 8)  # One frequency, of 8×5, at a height of 4.
    assert fourier_distance(wave, 0 * wave).item() == pytest.approx(4 / 40, abs=1e-5)


def test_training_starts_at_half_the_size(make_recipe):
    recipe = make_recipe("smoke", "size=96", "crop=80", "small_steps=2")
    assert [recipe.batch(step, range(1)).photo.shape[2] for step in range(4)] == [40, 40, 80, 80]


def test_init_hands_the_generator_on_to_a_new_artist(smoke_bundle, datasets, vgg, tmp_path):
    art = prepare(write_pictures(tmp_path / "art" / "newcomer", 3, first_seed=900).parent, tmp_path / "set")
    keys = config.resolve(
        "illustrator", init.reshaped({}, init.shape_keys(smoke_bundle, "illustrator"), []), {"seed": 1}
    )
    materials = recipes.Materials((datasets[0].folder, art.folder), vgg, smoke_bundle)
    model, before = recipes.build(keys, materials, Compute.choose("cpu")).model, inkmill.load(smoke_bundle).model
    assert state_dicts.digest(model.generator.state_dict()) == state_dicts.digest(before.generator.state_dict())
    assert torch.equal(model.space.projection, before.space.projection) and len(model.named_styles) == 1
    with pytest.raises(InkmillError, match="give a character model"):
        init.shape_keys(smoke_bundle, "characters")


def test_pretrained_weights_come_from_a_folder_or_not_at_all(vgg, tmp_path):
    with pytest.raises(InkmillError, match="does not hold VGG16"):
        find_vgg(str(tmp_path))
    (tmp_path / "model.safetensors").symlink_to(vgg)
    assert torch.equal(Vgg().fill(find_vgg(str(tmp_path))).features["7"].bias, load_file(vgg)["features.7.bias"])
