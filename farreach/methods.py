"""What a method of your own is written with. docs/own-methods.md says which parts are public."""

from farreach.core.batches import Request
from farreach.core.options import option
from farreach.core.task import TaskSpec
from farreach.learners.base.agent import Agent
from farreach.learners.base.method import Batches, Context, Method, Phase
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.baselines.crl import CRL, CRLConfig
from farreach.learners.cqm.method import CQM, CQMConfig
from farreach.learners.heads import l2, mrn, one_way_norm

__all__ = [
    "CQM",
    "CRL",
    "Agent",
    "Batches",
    "CQMConfig",
    "CRLConfig",
    "Context",
    "Method",
    "Optimiser",
    "Phase",
    "Request",
    "TaskSpec",
    "l2",
    "mrn",
    "one_way_norm",
    "option",
]
