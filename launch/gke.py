"""Queues morphnmt on a GKE cluster that xpk made, as workloads that restart.

python launch/gke.py [FLAGS] -- train|experiment [FLAGS]
"""

from absl import flags

from morphnmt.cli.flag_helpers import require_flags
from morphnmt.launching import options
from morphnmt.launching.gke import Gke

flags.DEFINE_string("name", None, "The workload's name, or the start of the cells' names.")
flags.DEFINE_string("cluster", None, "As for xpk.")
flags.DEFINE_string("zone", None, "Default: gcloud's.")
flags.DEFINE_string("project", None, "Default: gcloud's.")
flags.DEFINE_string("namespace", None, "As for xpk.")
flags.DEFINE_string("image", None, "A container image with morphnmt in it.")
flags.DEFINE_string("tpu_type", None, "Such as v5litepod-16.")
flags.DEFINE_string("gpu_type", None, "Such as h100-80gb-8.")
flags.DEFINE_integer("nodes", 1, "How many GPU nodes train together.", 1)
flags.DEFINE_integer("save_seconds", 120, "How long an evicted pod may take to save.", 1)
flags.DEFINE_multi_string("xpk_flag", [], "For xpk's workload create. May repeat.")
options.define_flags(["morphnmt"])
options.define_restarts(100, "of a workload, whatever their cause")
options.define_setup()


def target(values: flags.FlagValues) -> Gke:
    require_flags(values, "name", "cluster", "image")
    return Gke(
        name=values.name,
        cluster=values.cluster,
        zone=values.zone,
        project=values.project,
        namespace=values.namespace,
        image=values.image,
        tpu_type=values.tpu_type,
        gpu_type=values.gpu_type,
        nodes=values.nodes,
        save_seconds=values.save_seconds,
        max_restarts=values.max_restarts,
        setup=values.setup,
        xpk_flags=values.xpk_flag,
    )


if __name__ == "__main__":
    options.run(target)
