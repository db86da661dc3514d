"""Each fast layer beside its plain twin: values, and gradients too."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from inkmill.losses.penalised_critic import logits_and_r1
from inkmill.networks import convolve, layers, missgan, stargan
from tests.toy import plain_r1

shapes = st.tuples(st.integers(1, 3), st.integers(1, 5), st.integers(1, 6), st.integers(2, 6))


def sample(shape, scale=1):
    torch.manual_seed(sum(shape))
    n, c, h, w = shape
    return layers.channels_last(torch.randn(n, c, scale * h, scale * w)).requires_grad_()


def assert_twins(fast, plain, inputs):
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-4)
    direction = torch.randn_like(plain)
    gradients = [torch.autograd.grad(result, inputs, direction) for result in (fast, plain)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@given(shapes)
def test_conv_then_halve(shape):
    x, conv = sample(shape, 2), nn.Conv2d(shape[1], 4, 3, padding=1)
    assert_twins(
        F.conv2d(layers.means_for_halving(x), conv.weight, conv.bias, stride=2),
        F.avg_pool2d(conv(x), 2),
        [x, *conv.parameters()],
    )


@given(shapes)
def test_double_then_conv(shape):
    x, conv = sample(shape), nn.Conv2d(shape[1], 4, 3, padding=1)
    assert_twins(convolve.double_then_conv(x, conv), conv(F.interpolate(x, scale_factor=2)), [x, *conv.parameters()])


@given(shapes)
def test_instance_norm(shape):
    x = sample(shape, 2)
    gain, shift = (torch.randn(shape[:2], requires_grad=True) for _ in range(2))
    fast = layers.instance_norm(x, gain, shift)
    assert fast.is_contiguous(memory_format=torch.channels_last)
    assert_twins(
        fast, F.instance_norm(x.contiguous()) * gain[..., None, None] + shift[..., None, None], [x, gain, shift]
    )


def test_instance_norm_is_right_on_a_nearly_white_page():
    x = 5 + 0.01 * sample((1, 16, 512, 512)).detach()
    assert (layers.instance_norm(x) - F.instance_norm(x.double().contiguous())).abs().max() < 0.02


@given(st.integers(1, 2), st.integers(5, 12), st.integers(5, 12))
def test_the_folded_head(n, height, width):
    x, head = sample((n, 128, height, width)), missgan.Head(128)
    hidden = head.conv(F.pad(F.interpolate(x, scale_factor=2), (1,) * 4, mode="reflect"))
    assert_twins(head(x), head.to_rgb(F.pad(hidden, (3,) * 4, mode="reflect")).tanh(), [x, *head.parameters()])


@pytest.fixture
def critic():
    torch.manual_seed(0)
    network = stargan.Reader(64, domains=2, outputs=1)
    layers.he_init(network)
    for layer in network.modules():
        if getattr(layer, "bias", None) is not None:
            nn.init.normal_(layer.bias, std=0.1)
    return network


@pytest.mark.parametrize("mix", [(1, 0), (0, 1), (0.3, 20)], ids=["logits", "penalty", "both"])
def test_r1_without_a_double_backward(mix, critic):
    pictures, domains = torch.randn(3, 3, 64, 64, requires_grad=True), torch.tensor([1, 0, 1])
    logits = critic(pictures, domains)
    plain = logits, plain_r1(logits[:2], pictures) * 3 / 2
    fast = logits_and_r1(critic, pictures, domains, reals=2)
    torch.testing.assert_close(fast, plain)
    losses = [mix[0] * (logit * torch.tensor([[1.0], [-2], [3]])).sum() + mix[1] * r1 for logit, r1 in (fast, plain)]
    for ours, wanted in zip(*(torch.autograd.grad(loss, list(critic.parameters())) for loss in losses), strict=True):
        assert (ours - wanted).norm() <= 1e-4 * wanted.norm()


def test_the_penalty_sums_its_squares_in_float32(critic):
    pictures, domains = torch.randn(1, 3, 64, 64), torch.tensor([0])
    wide = logits_and_r1(critic, pictures, domains, reals=1)[1]
    with torch.autocast("cpu", torch.bfloat16):
        narrow = logits_and_r1(critic, pictures, domains, reals=1)[1]
    assert narrow.dtype == torch.float32 and narrow.item() == pytest.approx(wide.item(), rel=0.05)


def test_dropout_gives_each_value_its_own_samples_coin():
    coins = 2 * torch.randint(2, (2, 3 * 4 * 5), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    x = torch.full((2, 3, 4, 5), 1.5)
    assert torch.equal(layers.dropout(x, coins).permute(0, 2, 3, 1).flatten(1), 1.5 * coins)
    assert layers.dropout(x, None) is x
