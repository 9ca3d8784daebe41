"""The map from actions to controls, as arrays."""

from dataclasses import dataclass
from typing import Any

from farreach.core.task import Array

BOUNDLESS = 1e30  # finite, since JSON has no infinity


@dataclass(frozen=True)
class Gearing:
    """Its arrays may be NumPy's or torch's, so that an exported policy keeps the same limits."""

    strides: Any  # (action, control)
    kept: Any  # 1 for a control that an action is added to, and 0 for one that it sets
    middle: Any  # what it is added to otherwise
    low: Any
    high: Any
    # A servo's target goes no farther than `lead` from `qpos @ aims + offsets`, where its joint is.
    # A joint that is blocked would otherwise leap when it comes free.
    aims: Any
    offsets: Any
    lead: Any

    def controls(self, actions: Any, before: Any, qpos: Any) -> Any:
        """A target that is beyond a limit already is not pulled back, which would be a leap too."""
        origin, here = self.kept * before + self.middle, qpos @ self.aims + self.offsets
        low = (here - self.lead).clip(min=self.low).clip(max=origin)
        high = (here + self.lead).clip(max=self.high).clip(min=origin)
        return (origin + actions.clip(-1, 1) @ self.strides).clip(min=low).clip(max=high)

    def actions(self, controls: Array, before: Array) -> Array:
        """Those that come nearest to giving these controls."""
        change = controls - self.kept * before - self.middle
        actions: Array = change @ self.strides.T / (self.strides**2).sum(axis=1)
        return actions.clip(-1, 1)
