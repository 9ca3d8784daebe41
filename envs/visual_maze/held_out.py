"""The maze's held-out domains. Results depend on them, so they never change."""

from dataclasses import dataclass

from PIL import ImageColor

from farreach.core.task import DomainLabel
from farreach.envs.domains.domain import Surface
from farreach.envs.visual_maze.overhead import Scenery


@dataclass(frozen=True)
class MazeDomain(DomainLabel):
    floor: Surface
    walls: Surface
    ball: str  # its colour under `task.recolour`

    def scenery(self, size: int) -> Scenery:
        floor, walls = self.floor.frames({}, size), self.walls.frames({}, size)
        return Scenery(floor, walls, ImageColor.getrgb(self.ball))


VALIDATION = (
    MazeDomain(
        "autumn",
        "validation",
        Surface("blobs", ("#e8d8a8", "#d89838", "#a83820"), 12, seed=21),
        Surface("bricks", ("#34482c", "#9aa888"), 8),
        "#2060d8",
    ),
    MazeDomain(
        "embers",
        "validation",
        Surface("bricks", ("#6c6c74", "#d8d8d8"), 9),
        Surface("clouds", ("#200c08", "#d02818", "#f8c060"), 12, seed=22, moving=True),
        "#20b050",
    ),
    MazeDomain(
        "picnic",
        "validation",
        Surface("checks", ("#f4f0e8", "#d84848"), 9, moving=True),
        Surface("blobs", ("#284828", "#689848"), 8, seed=23),
        "#8030c0",
    ),
    MazeDomain(
        "arcade",
        "validation",
        Surface("blobs", ("#101028", "#d030b0", "#30e0e0"), 16, seed=24, moving=True),
        Surface("dots", ("#e0e0f0", "#e06020"), 10, moving=True),
        "#e0c010",
    ),
)

# Every one has a pattern that neither the training generator nor a validation domain has.
UNSEEN = (
    MazeDomain(
        "brickyard",
        "unseen",
        Surface("grain", ("#e0c898", "#a88050"), 10, seed=31),
        Surface("bricks", ("#b03828", "#e8e0d0"), 9),
        "#1848c8",
    ),
    MazeDomain(
        "carnival",
        "unseen",
        Surface("confetti", ("#f0ead8", "#2868d8", "#28a848", "#f0b818", "#e02828"), 10, 32, True),
        Surface("confetti", ("#302858", "#f0f0f0", "#e02828", "#f078c0", "#38c8e8"), 10, 33, True),
        "#18a0a0",
    ),
    MazeDomain(
        "lagoon",
        "unseen",
        Surface("rings", ("#1878b8", "#c8f0f0"), 8, moving=True),
        Surface("grain", ("#684828", "#302010"), 12, seed=34),
        "#e89010",
    ),
    MazeDomain(
        "mosaic",
        "unseen",
        Surface("cells", ("#2858b0", "#f0f0e8", "#e0a828", "#c83830", "#389868"), 14, seed=35),
        Surface("cells", ("#181820", "#484858"), 10, seed=36),
        "#a028b8",
    ),
    MazeDomain(
        "lava",
        "unseen",
        Surface("grain", ("#303034", "#686468"), 8, seed=37),
        Surface("cells", ("#601008", "#e02810", "#f88818", "#f8e060"), 12, seed=38, moving=True),
        "#28b8e8",
    ),
    MazeDomain(
        "blizzard",
        "unseen",
        Surface("snow", ("#506078", "#ffffff"), 30, seed=39, moving=True),
        Surface("snow", ("#081810", "#386048"), 20, seed=40, moving=True),
        "#d8b810",
    ),
    MazeDomain(
        "tartan",
        "unseen",
        Surface("plaid", ("#c8c0a0", "#589060", "#183860"), 7),
        Surface("plaid", ("#c02028", "#601820", "#101018"), 9, moving=True),
        "#e858b0",
    ),
    MazeDomain(
        "disco",
        "unseen",
        Surface("snow", ("#e02890", "#6030d0", "#20b0e0", "#f0e030"), 10, seed=41, moving=True),
        Surface("rings", ("#080810", "#585868"), 12),
        "#30b030",
    ),
)
