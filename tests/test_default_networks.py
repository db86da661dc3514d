"""The parts of the default recipes."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage.segmentation import find_boundaries
from torch import nn

from inkmill import state_dicts, tensors
from inkmill.engine.folder import RunFolder
from inkmill.engine.loop import Loop
from inkmill.engine.optimisers import Adam, Muon, orthogonalised
from inkmill.labels import colouring
from inkmill.losses.connoisseur import discriminants
from inkmill.networks import filters, palette
from inkmill.networks.anchors import Anchors
from inkmill.networks.drafter import Drafter, DraftShape
from inkmill.networks.painter import Painter
from tests.support import creature


@given(st.integers(0, 99), st.sampled_from([(8, 40), (40, 8), (16, 144)]), st.sampled_from([1e-6, 1, 1e6]))
def test_orthogonalising_keeps_the_singular_vectors_and_evens_their_values(seed, shape, scale):
    matrix = scale * torch.randn(shape, generator=torch.Generator().manual_seed(seed))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalised(matrix) @ right.T
    assert (values - values.diag().diag()).abs().max() < 1e-3 and 0.6 < values.diag().min() < values.max() < 1.3


def test_muon_steps_inner_kernels_by_their_size_and_all_else_as_adam_does():
    ours, theirs = (nn.Sequential(nn.Conv2d(8, 16, 3), nn.Conv2d(16, 2, 3)) for _ in range(2))
    theirs.load_state_dict(ours.state_dict())
    before = ours[0].weight.detach().clone()
    for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        mine.grad = other.grad = torch.randn(mine.shape, generator=torch.Generator().manual_seed(0))
    Muon(ours, 0.01, (0.5, 0.99)).step()
    torch.optim.Adam(theirs.parameters(), 0.01, (0.5, 0.99)).step()
    torch.testing.assert_close([*ours.parameters()][1:], [*theirs.parameters()][1:])
    assert (ours[0].weight - before).square().mean().sqrt().item() == pytest.approx(0.004, rel=0.3)


def test_adam_is_pytorchs():
    ours, theirs = (nn.Parameter(torch.linspace(-1, 1, 50)) for _ in range(2))
    adam, twin = Adam([ours], 0.02, (0.3, 0.9), decay=0.1), torch.optim.Adam([theirs], 0.01, (0.3, 0.9), 1e-8, 0.1)
    for slope in torch.randn(5, 50, generator=torch.Generator().manual_seed(0)):
        ours.grad, theirs.grad = slope.clone(), slope.clone()
        adam.step(torch.tensor(0.5))
        twin.step()
    torch.testing.assert_close(ours, theirs)


def test_the_default_cools_its_learning_rates_over_the_second_half(make_recipe, tmp_path):
    recipe, rates = make_recipe("smoke", "steps=8", "batch=1", "learning_rate=0.004"), []
    optimizer = recipe.optimizers["generator"]
    optimizer.step = lambda pace, skip: rates.append(optimizer.rate * float(pace))
    Loop(recipe, RunFolder(tmp_path)).run(lambda: len(rates) == 7)
    assert rates == pytest.approx([0.004] * 5 + [0.003, 0.002])


def test_discriminants_ignore_what_varies_within_a_class():
    within = torch.randn(500, 3, generator=torch.Generator().manual_seed(0)) * torch.tensor([10, 0.1, 1])
    (axis,) = discriminants(torch.tensor([[1.0, 1, 0], [0, 0, 0]]), within).abs().T
    assert axis[1] > 20 * max(axis[0], axis[2])


def test_typical_colours_come_commonest_first_and_weightless_pixels_do_not_count():
    colours = torch.tensor([[0.0, 0, 1]] * 2 + [[1, 0, 0]] * 9 + [[0, 1, 0]] * 5 + [[-1, -1, -1]] * 50)
    found = palette.typical(colours[None], (colours.sum(1) > 0).float()[None], 3)
    torch.testing.assert_close(found[0], torch.eye(3), atol=1e-3, rtol=0)


def test_a_pictures_own_w_has_unit_spread_and_holds_its_colours():
    pictures = tensors.from_pictures([creature(seed, (64, 64)) for seed in range(200)], torch.device("cpu"), 4)
    drafter = Drafter(DraftShape(widths=(8, 8, 8), latent=48, channels=4))
    anchors = Anchors(pictures, drafter.shape)
    z = anchors(pictures, torch.randn(200, 48, generator=torch.Generator().manual_seed(0)))
    assert (z.std(0) - 1).abs().max() < 0.25
    anchors.lend(drafter)
    commonest = torch.stack([own[:3, own[3] == 1].mode(1).values for own in pictures])
    assert (drafter.colours(drafter.spread(z))[:, 1] - commonest).abs().median() < 0.1


def test_a_seed_takes_one_of_the_casts_palettes_and_none_between_them():
    pictures = torch.ones(40, 4, 32, 32)
    pictures[:20, :2], pictures[20:, 1:3] = -1, -1  # Blue ones, and red ones.
    drafter = Drafter(DraftShape(widths=(8, 8, 8), latent=48, channels=4))
    Anchors(pictures, drafter.shape).lend(drafter)
    z = torch.randn(100, 48, generator=torch.Generator().manual_seed(0))
    red, _, blue = drafter.colours(drafter.spread(drafter.map(z)))[:, 1].T
    assert (red - blue).abs().min() > 1.5 and 30 < (red > blue).sum() < 70


@pytest.mark.parametrize("inked", [True, False])
def test_an_area_differs_from_its_neighbour_only_across_a_line(inked):
    areas = np.zeros((32, 32), np.intp)
    areas[4:28, 4:28], areas[10:16, 10:16] = 1, 2
    shares = np.zeros((4, 16, 16), np.float32)
    shares[1] = 1
    colours = np.array([[1, 1, 1], [1, 0, 0], [0.9, 0, 0], [0, 0, 1]], np.float32)
    classes = colouring.coloured(areas, find_boundaries(areas) & inked, shares, colours)
    assert (classes == np.array([0, 1, 3 if inked else 1])[areas]).all()


def test_two_eyes_match_although_the_draft_differs_under_them():
    areas = np.zeros((32, 32), np.intp)
    areas[2:30, 2:30], areas[8:13, 5:10], areas[8:13, 22:27], areas[22:27, 22:27] = 1, 2, 3, 4
    shares = np.zeros((4, 16, 16), np.float32)
    shares[2, :, :8], shares[3, :, 8:] = 1, 1
    classes = colouring.coloured(areas, find_boundaries(areas), shares, np.eye(4, 3, -1, np.float32))
    assert (classes == np.array([0, 1, 2, 2, 3])[areas]).all()


def test_muon_forgets_a_step_that_is_not_finite():
    network = nn.Sequential(nn.Conv2d(8, 16, 3), nn.Conv2d(16, 2, 3))
    optimizer, before = Muon(network, 0.01, (0.5, 0.99)), state_dicts.digest(network.state_dict())
    for own in network.parameters():
        own.grad = torch.full_like(own, torch.nan).index_fill(0, torch.tensor(0), 1)
    optimizer.step(skip=torch.ones(()))
    assert state_dicts.digest(network.state_dict()) == before
    assert not any(slot.any() for slot in optimizer.state().values())


def test_a_drafts_second_w_changes_its_colours_and_not_its_silhouette():
    drafter = Drafter(DraftShape(widths=(16, 8, 8), latent=40, channels=4))
    drafter.palette_axes += torch.eye(21)
    ws = torch.randn(2, 2, 40, generator=torch.Generator().manual_seed(0))
    ws[1, 0] = ws[0, 0]
    first, second = drafter(ws)[0]
    assert torch.allclose(first[3], second[3], atol=1e-4) and not torch.allclose(first, second, atol=0.1)


def test_a_painter_leaves_a_plain_sky_unmarked():
    photo = torch.linspace(0, 0.2, 96)[:, None].repeat(1, 3, 1, 64)
    photo[..., 64:, :] += torch.randn(32, 64, generator=torch.Generator().manual_seed(0))
    marks = Painter(8, 16)(filters.cues(photo, filters.flatten(photo)), torch.ones(1, 16))[0].abs()
    assert marks[..., 12:40, :].max() < 0.01 * marks[..., 70:, :].mean()
