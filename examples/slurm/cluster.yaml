# Workers as SLURM jobs. Run this on a login node, in a folder that the compute nodes mount too:
#   shortlist sweep cimap-uci --data datasets --out runs/night --cluster examples/slurm/cluster.yaml
# It needs `pip install ".[jobqueue]"`. dask-jobqueue's manual has all the arguments of SLURMCluster.
class: dask_jobqueue.SLURMCluster
arguments:
  cores: 2                  # of one job
  processes: 2              # as many as cores, for one thread in each worker
  memory: 4GB               # of one job
  walltime: "01:00:00"      # a job that reaches it is replaced
  log_directory: slurm-logs
  # queue: batch            # by default, the site's default partition
  # account: my-lab
  # interface: ib0          # the network on which the compute nodes reach this machine
adapt: {minimum: 0, maximum: 16}    # workers, not jobs
wait: 3600                          # seconds without any worker before the command gives up
