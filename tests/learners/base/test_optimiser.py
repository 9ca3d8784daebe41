import pytest
import torch

from farreach.learners.base.group import Group
from farreach.learners.base.optimiser import Optimiser


@pytest.mark.parametrize("weight_decay", [0.0, 0.3])
def test_it_takes_the_steps_of_adamw(weight_decay):
    ours, theirs = (torch.nn.Parameter(torch.tensor([2.0, -1.0])) for _ in range(2))
    optimiser = Optimiser([ours], 0.1, Group(), weight_decay=weight_decay)
    reference = torch.optim.AdamW([theirs], 0.1, weight_decay=weight_decay)
    for _ in range(5):
        optimiser.minimise((ours - 3).square().sum())
        reference.zero_grad()
        (theirs - 3).square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)
