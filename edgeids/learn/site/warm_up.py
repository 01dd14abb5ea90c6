"""Running the kernels that only a baseline needs, so that nothing waits for them later."""

import numpy as np

from edgeids.config import Config
from edgeids.detect.baseline import Baseline, Facts
from edgeids.detect.contacts import address_ids
from edgeids.detect.habits import HABIT
from edgeids.detect.outliers import fit_density, score_points
from edgeids.detect.space import space_for
from edgeids.flows.packet import ENDPOINT
from edgeids.learn.site.captures import attach_notebook
from edgeids.pipeline import Pipeline
from edgeids.warm_up import one_packet


def load_baseline_kernels() -> None:
    features, config = space_for(()), Config(memory_mb=1)
    facts = Facts(names=features, features=features, neighbours=2)
    baseline = Baseline(facts, np.zeros((3, len(features)), np.float32), np.zeros(0, HABIT))
    pipeline = Pipeline(config=config, baseline=baseline)
    attach_notebook(pipeline, config)
    list(pipeline.run([one_packet()]))
    address_ids(np.zeros(1, ENDPOINT))


def load_fitting_kernels() -> None:
    address_ids(np.zeros(1, ENDPOINT))
    score_points(fit_density(np.eye(3), 2))


def compile_baseline_kernels() -> None:
    load_baseline_kernels()
    load_fitting_kernels()
