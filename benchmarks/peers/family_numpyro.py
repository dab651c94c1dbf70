"""The family model with NumPyro's NUTS: states summed out, ETAs not centred, trees of depth 7.

python family_numpyro.py family.csv
"""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax.scipy.special import logsumexp
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS, init_to_value

numpyro.enable_x64()
UNITS = np.array([2, 0.1, 2, 0.1])
MEANS = np.array([[38, 3.6, 36, 3.7], [37, 3.1, 35, 3.1], [31, 3.1, 29, 3.1]])

rows = pd.read_csv(sys.argv[1])
wide = rows.pivot(index="ID", columns="TIME", values=["PDFR", "PPCC", "CDFR", "CPCC"])
y = wide.to_numpy().reshape(len(wide), 4, -1).transpose(2, 0, 1) / UNITS
seen, y = np.isfinite(y), np.nan_to_num(y)
people = rows.groupby("ID").first()
arm, covariates = people["ARM"].to_numpy(), people[["AGE", "MALE"]].to_numpy()


def model():
    def simplex(name, *shape):
        return jnp.log(numpyro.sample(name, dist.Dirichlet(jnp.ones((*shape, 3)))))

    def normal(name, sd, *shape):
        return numpyro.sample(name, dist.Normal(jnp.zeros(shape), sd))

    start, move, sees = simplex("start"), simplex("move", 2, 3)[arm], simplex("sees", 2, 3)
    factor = jnp.exp(normal("spread", 2, 4))[:, None] * numpyro.sample("lkj", dist.LKJCholesky(4))
    shift = covariates @ normal("b", 100, 2, 4) + normal("z", 1, len(arm), 4) @ factor.T
    law = dist.Normal(normal("means", 100, 3, 4) + shift[:, None], jnp.exp(normal("sd", 2, 3, 4)))
    logs = law.log_prob(y[:, :, None]) * seen[:, :, None]
    members = logs[..., :2].sum(-1), logs[..., 2:].sum(-1)
    emitted = sum(logsumexp(sees[m] + x[:, :, None], axis=-1) for m, x in enumerate(members))
    forward = start + emitted[0]
    for emission in emitted[1:]:
        forward = logsumexp(forward[:, :, None] + move, axis=1) + emission
    numpyro.factor("data", logsumexp(forward, axis=1).sum())


values = {
    "means": MEANS / UNITS,
    "sd": np.zeros((3, 4)),
    "z": np.zeros((len(arm), 4)),
    "b": np.zeros((2, 4)),
    "sees": np.tile(0.1 + 0.7 * np.eye(3), (2, 1, 1)),
}
kernel = NUTS(model, max_tree_depth=7, init_strategy=init_to_value(values=values))
chain, clock = (
    MCMC(kernel, num_warmup=300, num_samples=600, progress_bar=False),
    time.process_time(),
)
chain.run(jax.random.PRNGKey(1))
draws = {k: np.asarray(x) for k, x in chain.get_samples().items() if k not in ("z", "lkj")}
seconds = time.process_time() - clock
least = min(float(effective_sample_size(x[None]).min()) for x in draws.values())
print(json.dumps({"cpu_seconds": seconds, "min_bulk_ess_per_cpu_second": least / seconds}))
