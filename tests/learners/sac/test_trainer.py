import torch

from farreach.core.task import TaskSpec
from farreach.learners.base.group import Group
from farreach.learners.base.method import Context
from farreach.learners.sac.agent import SoftControlConfig, Transitions
from farreach.learners.sac.hindsight import StateAgent
from farreach.learners.sac.trainer import SoftTrainer

CONFIG = SoftControlConfig(hidden=(16, 8))
SPEC = TaskSpec((3,), (2,), False, 2, 20)


def parts(trainer_class=SoftTrainer):
    torch.manual_seed(0)
    agent = StateAgent(CONFIG, SPEC)
    trainer = trainer_class(agent, CONFIG, Context(1, Group(), torch.Generator()))
    batch = Transitions(*map(torch.randn, [(64, 3), (64, 2), (64, 3), (64, 2), (64,)]))
    return agent, trainer, batch


def test_each_loss_reaches_only_its_own_network():
    agent, trainer, batch = parts()
    losses, entropy = trainer.losses(batch, torch.randn(2, 64, 2), torch.tensor(0.3))
    assert not entropy.requires_grad
    for name, own in (("actor", agent.actor), ("critic", agent.critics)):
        agent.zero_grad()
        losses[name].backward()
        reached = {each for each in agent.parameters() if each.grad is not None}
        assert reached == set(own.parameters())


def test_a_changed_loss_changes_what_is_learned():
    class Still(SoftTrainer):
        def losses(self, batch, noise, temperature):
            losses, entropy = super().losses(batch, noise, temperature)
            return losses | {"actor": 0 * losses["actor"]}, entropy

    for trainer_class, moves in ((SoftTrainer, True), (Still, False)):
        agent, trainer, batch = parts(trainer_class)
        before = agent.actor.weights[0].clone()
        trainer.update(batch)
        assert torch.equal(before, agent.actor.weights[0]) != moves
