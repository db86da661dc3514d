"""The illustrator's exam. Its score is style × content × (1 − copies)."""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from inkmill import images, tensors
from inkmill.datasets import sampler
from inkmill.datasets.dataset import Dataset
from inkmill.evaluation import distances
from inkmill.evaluation.copies import Gallery, thumbnails
from inkmill.evaluation.exam import SHOWN, SIDE, Exam, Figures, Keep, Measure, Rows
from inkmill.located import Located
from inkmill.losses.perceptual import Lpips
from inkmill.pipelines.illustrate import Illustrator
from inkmill.pretrained import find_vgg

_PHOTOS_AN_ARTIST = 4  # With fewer photos than so many each, only some artists are asked for.
_READABLE = 0.5  # The correlation of layouts from which content counts for about three quarters.
_DIVERSITY_PHOTOS = 20


class IllustratorExam(Exam[Illustrator]):
    """Each photo is drawn once, the artists in turn: a round by their names, then a round by references."""

    collapse = "different photos now give nearly the same picture"

    def __init__(self, photos: Dataset, art: Dataset, device: torch.device, most: int, most_copied: int) -> None:
        """Where a set or a style is too small to hold pictures out, training pictures stand in."""
        super().__init__(device)
        self.domain = 0
        unseen = [i for own in photos.held_out for i in own] or [i for own in photos.training for i in own]
        self.photos = [images.square(photos[index], SIDE) for index in sampler.spread(unseen, most)]
        self.count, self.shown = len(self.photos), self.photos[:SHOWN]
        artists = sampler.spread(list(range(len(art.styles))), max(2, self.count // _PHOTOS_AN_ARTIST))
        self.names = [art.styles[artist] for artist in artists]
        chosen = [sampler.spread(art.held_out[a] or art.training[a][:SHOWN], 2 * most // len(artists)) for a in artists]
        self.art = [[images.square(art[index], SIDE) for index in own] for own in chosen]
        self.asked = torch.arange(self.count) % len(artists)
        self.artist = torch.tensor([artist for artist, own in enumerate(chosen) for _ in own])

        everything = [picture for own in self.art for picture in own]
        self.given, self.wanted = self.judge.recall(self.photos), self.judge.recall(everything)
        self.scale = distances.scale_of(self.given.look, self.wanted.look)
        by_artist = self.wanted.layout.split([*map(len, chosen)])
        # What sets each question's reference apart from its artist's other pictures.
        self.borrowed = torch.stack(
            [by_artist[a][i] - by_artist[a].mean(0) for a, i in map(self._reference, range(self.count))]
        )
        others = sorted({i for own in art.training for i in own} - {i for own in chosen for i in own})
        training = thumbnails(images.square(art[index], 32) for index in sampler.spread(others, most_copied))
        self.gallery = Gallery(training, thumbnails(everything), with_unseen=True)

    def open(self, bundle: Path, precision: str = "auto") -> Illustrator:
        return Illustrator(Located(bundle), device=str(self.device), precision=precision)

    def samples(self, drawer: Illustrator) -> list[Image.Image]:
        return [self._draw(drawer, number) for number in range(len(self.shown))]

    def _reference(self, number: int) -> tuple[int, int]:
        """The artist, and which of their pictures."""
        turn, artist = divmod(number, len(self.names))
        return artist, turn // 2 % len(self.art[artist])

    def _draw(self, drawer: Illustrator, number: int) -> Image.Image:
        artist, which = self._reference(number)
        if number // len(self.names) % 2 == 0 and self.names[artist] in drawer.styles:
            return drawer.illustrate(self.photos[number], style=self.names[artist])
        return drawer.illustrate(self.photos[number], reference=self.art[artist][which], domain=self.domain)

    def answer(self, drawer: Illustrator, thorough: bool) -> tuple[Measure, Rows]:
        drawings = [self._draw(drawer, number) for number in range(self.count)]
        seen, thumbs, sources = self.judge.see(drawings), thumbnails(drawings), thumbnails(self.photos)
        copies = self.gallery.copies(thumbs)
        looks = [features.look / self.scale for features in (self.given, seen, self.wanted)]
        diversity = self._diversity(drawer) if thorough else None

        def measure(keep: Keep) -> Figures:
            (given, drawn, art), asked, artist = map(keep, looks), keep(self.asked), keep(self.artist)
            present = sorted({*asked.tolist()} & {*artist.tolist()})
            groups = [(given[asked == a], drawn[asked == a], art[artist == a]) for a in present]
            before, after = (x - x.mean(0) for x in map(keep, (self.given.layout, seen.layout)))
            kept, borrowed = (float(F.cosine_similarity(x, after).mean()) for x in (before, keep(self.borrowed)))
            figures = {
                "style": distances.resemblance(groups),
                "content": math.tanh(max(0, kept - max(0, borrowed)) / _READABLE),
                "copies": float(keep(copies).mean()),
                "variety": distances.apart(keep(thumbs)) / (distances.apart(keep(sources)) + 1e-6),
            }
            if diversity is not None:
                centres = torch.stack([*(own.mean(0) for *_, own in groups), given.mean(0)])
                named = torch.tensor([*present, -1])[torch.cdist(drawn, centres).argmin(1)]
                ours, theirs = keep(seen.meaning), keep(self.wanted.meaning)
                figures |= {
                    "style_match": float((named == asked).float().mean()),
                    "kid": distances.kid(ours, theirs),
                    "kid_of_photos": distances.kid(keep(self.given.meaning), theirs),
                    "fid": distances.fid(ours, theirs),
                    "diversity": float(keep(diversity).mean()),
                }
            return {"score": figures["style"] * figures["content"] * (1 - figures["copies"])} | figures

        return measure, [
            self.shown,
            drawings[:SHOWN],
            [self.art[a][i] for a, i in map(self._reference, range(len(self.shown)))],
        ]

    @torch.inference_mode()
    def _diversity(self, drawer: Illustrator) -> Tensor:
        """LPIPS between two seeds' drawings of a photo, at half the size."""
        lpips, found = Lpips(find_vgg()).to(self.device), []
        for number, photo in enumerate(self.photos[:_DIVERSITY_PHOTOS]):
            pair = [drawer.illustrate(photo, seed=2 * number + k, domain=self.domain).reduce(2) for k in (0, 1)]
            first, second = tensors.from_pictures(pair, self.device).chunk(2)
            found.append(lpips(first, lpips.features(second)))
        return torch.stack(found).cpu()
