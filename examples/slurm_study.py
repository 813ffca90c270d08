"""A study on a Slurm cluster. It needs the dask extra, and linksim installed on the nodes too.

python examples/slurm_study.py QUEUE
"""

import sys

from dask_jobqueue import SLURMCluster

import linksim

CORES = 4


def cluster_on(queue: str, **options: object) -> SLURMCluster:
    """Each job is one worker, which takes one task at a time and gives it all its cores."""
    return SLURMCluster(queue=queue, cores=1, job_cpu=CORES, memory="8GB", walltime="02:00:00", **options)


if __name__ == "__main__":
    with cluster_on(sys.argv[1]) as cluster:
        cluster.adapt(maximum_jobs=20)
        address = cluster.scheduler_address
        print(
            linksim.run("wsdc/alpha", out="runs/alpha", scheduler=address, threads=CORES, device="cpu", progress=True)
        )
