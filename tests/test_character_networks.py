"""Each fast form against its plain twin."""

from importlib.resources import files

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from inkmill.foreign import torch_file
from inkmill.losses import augment
from inkmill.losses.labels import label_terms, one_hot
from inkmill.losses.perceptual import Lpips
from inkmill.networks import convolve, resample, winograd
from inkmill.networks.stylegan import Shape
from inkmill.networks.stylegan_critics import ImageCritic, PairCritic

SHAPE = Shape(widths=(16, 16, 8, 8), latent=8, mapping_layers=1, channels=3, classes=2)


def through_a_penalty(function, *inputs):
    """The value, its gradient at the first input, and every input's gradient of a penalty on both."""
    inputs = [x.clone().requires_grad_() for x in inputs]
    value = function(*inputs)
    (slope,) = torch.autograd.grad(value.square().sum(), inputs[0], create_graph=True)
    return value, slope, *torch.autograd.grad(slope.square().sum() + value.sum(), inputs)


def assert_near(ours, theirs, tolerance=2e-5):
    for a, b in zip(ours, theirs, strict=True):
        assert a.shape == b.shape and (a - b).norm() <= tolerance * b.norm()


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("side, stride, padding", [(3, 1, 1), (3, 1, 0), (3, 2, 0), (4, 2, 2), (4, 1, 0)])
@given(
    st.integers(1, 3), st.integers(5, 14), st.integers(5, 14), st.integers(1, 30), st.sampled_from([0, 3, 30, 10**6])
)
def test_wide_convolutions_are_pytorchs(side, stride, padding, transposed, n, rows, columns, at_once, few):
    torch.manual_seed(0)
    x, weight = torch.randn(n, 30 if transposed else 5, rows, columns), torch.randn(30, 5, side, side)
    plain, kind = F.conv_transpose2d if transposed else F.conv2d, convolve.Kind(stride, padding, transposed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(convolve, "_LEAST_WIDTH", 0)
        patch.setattr(winograd, "_KERNEL_TILES", few)  # Each size of tile is the cheapest for some.
        patch.setattr(winograd, "_TILES_AT_ONCE", at_once)
        ours = through_a_penalty(lambda *inputs: convolve.convolve(*inputs, kind), x, weight)
    assert_near(ours, through_a_penalty(lambda *inputs: plain(*inputs, None, stride, padding), x, weight))


def test_resampling_is_the_1331_filter():
    x, taps = torch.randn(2, 3, 6, 8), torch.tensor([1.0, 3, 3, 1]) / 8
    kernel = taps.outer(taps).expand(3, 1, 4, 4)
    for ours, plain in (
        (lambda x: resample.blur(x, 2), lambda x: F.conv2d(x, kernel, padding=2, groups=3)),
        (resample.halve, lambda x: F.conv2d(x, kernel, stride=2, padding=1, groups=3)),
        (resample.double, lambda x: F.conv_transpose2d(x, 4 * kernel, stride=2, padding=1, groups=3)),
    ):
        assert_near(through_a_penalty(ours, x), through_a_penalty(plain, x))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lpips_is_the_packages(vgg):
    import lpips

    theirs = lpips.LPIPS(net="vgg", pnet_rand=True, pretrained=False, verbose=False)
    theirs.load_state_dict(torch_file.read(files(lpips) / "weights" / "v0.1" / "vgg.pth"), strict=False)
    trunk = load_file(vgg)
    theirs.net.load_state_dict({name: trunk[f"features.{name.partition('.')[2]}"] for name in theirs.net.state_dict()})
    torch.manual_seed(0)
    ours, (a, b) = Lpips(vgg), torch.rand(2, 2, 3, 64, 64) * 2 - 1
    found = [ours(a.requires_grad_(), ours.features(b)), theirs(a, b).mean()]
    assert_near(*([value, *torch.autograd.grad(value, a)] for value in found), tolerance=5e-3)
    assert found[0].item() == pytest.approx(found[1].item(), rel=1e-4)


def test_real_and_fake_share_a_pass_but_no_statistics():
    critic, (real, fake) = ImageCritic(SHAPE), torch.randn(2, 6, 3, 32, 32)
    assert_near(critic(real, fake), [*critic(real), *critic(fake)])


def test_spectral_norm_finds_the_largest_singular_value():
    torch.manual_seed(0)
    critic = PairCritic(SHAPE)
    for _ in range(200):
        critic.iterate()
    conv = critic.scales[0].convs[0]
    x, largest = torch.randn(1, 4, 8, 8), torch.linalg.matrix_norm(conv.weight.flatten(1), 2)
    assert_near([conv(x)], [F.conv2d(x, conv.weight / largest, stride=2, padding=2)], 1e-3)


@given(st.integers(0, 999), st.floats(0, 0.9))
def test_augmentation_moves_picture_and_label_together(seed, probability):
    dice, picture = torch.rand(3, 2, augment.TRANSFORMS, generator=torch.manual_seed(seed)), torch.randn(3, 4, 16, 16)
    moved = augment.moved(torch.cat([picture, picture[:, :1]], dim=1), dice, probability)
    assert torch.equal(moved[:, 0], moved[:, 4])
    assert torch.equal(augment.recoloured(picture, dice, probability)[:, 3], picture[:, 3])
    assert augment.recoloured(augment.moved(picture, dice, 0), dice, 0) is picture
    assert not torch.equal(augment.moved(picture, dice, 1), picture)


def test_the_label_losses():
    logits, classes = torch.randn(2, 3, 8, 8), torch.randint(3, (2, 8, 8))
    wanted, chances = (one_hot(classes, 3) + 1) / 2, logits.softmax(1)
    dice = 1 - (2 * (wanted * chances).sum((2, 3)) / (wanted + chances).sum((2, 3))).mean()
    assert_near(label_terms(logits, classes).values(), [F.cross_entropy(logits, classes), dice])
    halves = [term / 2 for term in label_terms(logits[:1], classes[:1]).values()]
    assert_near(label_terms(logits, classes, torch.tensor([True, False])).values(), halves)
