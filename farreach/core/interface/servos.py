"""What a learner may know of an arm: a chain of joints, each with a position servo."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Servos:
    """Each entry of an action moves one servo's target, so zero holds the arm where it is.

    The tuples have an entry for each of those joints, from the base on, in radians or metres.
    """

    strides: tuple[float, ...]  # how far a full action moves the target
    low: tuple[float, ...]  # the travel, beyond which no target is moved
    high: tuple[float, ...]
    hinges: tuple[bool, ...]  # the others slide
    period: float  # of a step, in seconds
    settling: float  # the steps in which a joint comes nine tenths of the way to a new target
    sweep: float  # how far the goal's point typically goes in a step of full actions, in m
    # Places in an observation by state, which begins with the achieved goal: first its point, and
    # then the unit vectors of any axes. They are empty for pictures.
    joints: tuple[int, ...] = ()
    speeds: tuple[int, ...] = ()
    targets: tuple[int, ...] = ()
