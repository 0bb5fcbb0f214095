"""The JobSet manifest, against the models that Kubeflow generates from JobSet's OpenAPI schema."""

import pytest
from kubeflow_trainer_api.models import JobsetV1alpha2JobSet

from morphnmt.launching.command import Command
from morphnmt.launching.gke_accelerators import parse_gpu_type, parse_tpu_type
from morphnmt.launching.jobset import JobSetTemplate

GPU_NODES = parse_gpu_type("l4-2", 2)


def build_manifest(accelerators, **pod_spec):
    template = JobSetTemplate("image", accelerators, 120, 100, "true", pod_spec)
    return template.build_manifest("w", Command(["morphnmt"], "train", [], "model"), "queue")


def get_pod_spec(manifest):
    return manifest["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["spec"]


def is_valid(manifest):
    """The models reject a wrong type, drop an unknown field, and add a missing required one."""
    try:
        return JobsetV1alpha2JobSet.from_dict(manifest).to_dict() == manifest
    except ValueError:
        return False


@pytest.mark.parametrize(
    "accelerators", [GPU_NODES, parse_tpu_type("v6e-4"), parse_tpu_type("v5p-32")]
)
def test_manifest_matches_the_schema(accelerators):
    assert is_valid(build_manifest(accelerators))


@pytest.mark.parametrize(
    "pod_spec",
    [{"nodeSelectors": {}}, {"terminationGracePeriodSeconds": "1"}, {"volumes": [{"csi": {}}]}],
)
def test_schema_detects_an_invalid_field(pod_spec):
    assert not is_valid(build_manifest(GPU_NODES, **pod_spec))


def test_only_a_multi_host_slice_needs_an_exclusive_node_pool():
    actual = [
        list(build_manifest(accelerators)["metadata"]["annotations"].values())
        for accelerators in (GPU_NODES, parse_tpu_type("v6e-4"), parse_tpu_type("v6e-16"))
    ]
    assert actual == [[], [], ["cloud.google.com/gke-nodepool"]]


def test_pod_spec_is_merged_by_key_and_by_name():
    mount, toleration = {"name": "data", "mountPath": "/data"}, {"key": "spot"}
    manifest = build_manifest(
        GPU_NODES,
        priorityClassName="high",
        nodeSelector={"pool": "a"},
        tolerations=[toleration],
        containers=[{"name": "morphnmt", "volumeMounts": [mount]}],
    )
    expected = get_pod_spec(build_manifest(GPU_NODES))
    expected["priorityClassName"] = "high"
    expected["nodeSelector"] = {**expected["nodeSelector"], "pool": "a"}
    expected["tolerations"].append(toleration)
    expected["containers"][0]["volumeMounts"].append(mount)
    assert get_pod_spec(manifest) == expected
