"""A score on Slurm, in which a run that loses its job goes on from its checkpoint.

Install dask-jobqueue, and put your own queue, memory and time into SLURMCluster. Start it in a
folder that the nodes share. Run: python slurm.py
"""

import shutil
from pathlib import Path

import torch
from torch import nn

import minwidth as mw


def train(activation, seed, steps=2000):
    # The name holds all that tells this run from another.
    folder = Path("checkpoints", f"{activation.name}-{seed}-{steps}")
    folder.mkdir(parents=True, exist_ok=True)
    model = nn.Sequential(nn.Linear(2, 32), activation.layer(), nn.Linear(32, 1))
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    x = torch.randn(steps + 1, 64, 2)  # drawn before any checkpoint is read, so always the same
    y, start = x[..., :1] * x[..., 1:], 0
    if (folder / "last.pt").exists():
        start, weights, moments = torch.load(folder / "last.pt")
        model.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    for step in range(start, steps):
        optimiser.zero_grad()
        nn.functional.mse_loss(model(x[step]), y[step]).backward()
        optimiser.step()
        if (step + 1) % 100 == 0:
            torch.save((step + 1, model.state_dict(), optimiser.state_dict()), folder / "next.pt")
            (folder / "next.pt").replace(folder / "last.pt")  # a kill never leaves half a file
    loss = nn.functional.mse_loss(model(x[-1]), y[-1]).item()
    shutil.rmtree(folder)  # a repeat of this run must train again, and not read its answer
    return loss


if __name__ == "__main__":
    from dask_jobqueue import SLURMCluster

    with SLURMCluster(cores=1, processes=1, memory="2GB", walltime="01:00:00") as cluster:
        cluster.adapt(minimum_jobs=3, maximum_jobs=3)  # it replaces each job that ends
        address = cluster.scheduler_address
        print(mw.render(mw.score("silu", setting=train, scheduler=address, out="runs")))
