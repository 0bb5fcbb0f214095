"""The help, validation and dry runs of `morphnmt launch`, none of which starts a process."""

import shlex

import pytest
from absl import flags

from morphnmt import UserError
from morphnmt.cli.launch import run_arguments

from support.launching import GKE_FLAGS, ONE_HOST_FLAG, ONE_NODE_FLAG, TPU_VM_FLAGS

TRAIN = ["--", "train", "--data_dir=d", "--model_dir=m"]
EXPERIMENT = ["--", "experiment", "--gin_file=demo", "--workdir=w"]
TPU_VM = ["tpu_vm", *TPU_VM_FLAGS, ONE_HOST_FLAG]
GKE = ["gke", *GKE_FLAGS]


@pytest.mark.parametrize(
    ("target", "flag"),
    [("local", "gpus"), ("slurm", "sbatch_flag"), ("tpu_vm", "ssh_flag"), ("gke", "pod_spec")],
)
def test_help_lists_targets_and_their_flags(target, flag, capsys):
    run_arguments(["--help"])
    assert f"\n  {target} " in capsys.readouterr().out
    run_arguments([target, "--help"])
    help_text = capsys.readouterr().out
    assert f"\n  --{flag} " in help_text and "\n  --[no]dry_run " in help_text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pbs"], "unknown target 'pbs'"),
        (["local", "--proceses=2", *TRAIN], "Did you mean: processes"),
        (["local", "--program='", *TRAIN], "--program=': No closing quotation"),
        (["local"], "expected -- train FLAGS"),
        (["local", "--", "translate"], "expected -- train FLAGS"),
        (["local", *TRAIN, "--epoch=3"], "Did you mean: epochs"),
        (["local", *TRAIN, "--epochs=many"], "--epochs=many"),
        (["local", *TRAIN, "help"], "unexpected argument 'help'"),
        (["local", *TRAIN, "--"], "unexpected argument '--'"),
        (["local", *TRAIN[:-1]], "missing --model_dir"),
        (["local", *TRAIN, "--processes=2"], "remove --processes"),
        (["local", *EXPERIMENT, "--cell=1"], "remove --cell"),
        (["local", "--cell=1", *TRAIN], "--cell applies only to experiment"),
        (["local", "--processes=2", "--gpus=0", *TRAIN], "got 1 for --processes=2"),
        (["local", *TRAIN, "--gin_file=missing_file"], "missing_file"),
        (["slurm", *TRAIN, "--gin_bindings=Recipe.epoch=1"], "Recipe.epoch=1"),
        (["slurm", "--nodes=2", *EXPERIMENT], "got --nodes=2 and --tasks_per_node=1"),
        (["slurm", "--logs=a\\b", *TRAIN], "backslash in --logs"),
        (["slurm", "--gpus_per_node=a100:3", "--tasks_per_node=2", *TRAIN], "got 3 for 2 proc"),
        (["tpu_vm", *TPU_VM_FLAGS, *TRAIN], "missing --accelerator_type"),
        ([*TPU_VM, "--tpu=b", *TRAIN], "expected one --tpu for train: got 2"),
        ([*TPU_VM, "--tpu=a", *EXPERIMENT], "expected distinct --tpu names: got a, a"),
        ([*GKE, *TRAIN], "exactly one of --tpu_type and --gpu_type"),
        ([*GKE, ONE_NODE_FLAG, "--name=A_b", *TRAIN], "--name must .* got 'A_b'"),
        ([*GKE, ONE_NODE_FLAG, "--nodes=2", *TRAIN], "--nodes=2 requires --gpu_type"),
        ([*GKE, "--tpu_type=v6e-16", *EXPERIMENT], "each cell on one node, .* selects 4"),
        ([*GKE, ONE_NODE_FLAG, "--pod_spec=[]", *TRAIN], "--pod_spec must be a JSON object"),
        ([*GKE, ONE_NODE_FLAG, "--setup=\udcff", *TRAIN], "only UTF-8"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    target, *remaining_arguments = arguments
    with pytest.raises((UserError, flags.Error), match=message):
        run_arguments([target, "--dry_run", *remaining_arguments])


@pytest.mark.parametrize("target_arguments", [TPU_VM, [*GKE, ONE_NODE_FLAG]])
def test_cloud_targets_accept_remote_gin_files(target_arguments, capsys):
    run_arguments([*target_arguments, "--dry_run", *TRAIN, "--gin_file=/remote/model.gin"])
    assert "--gin_file=/remote/model.gin --distributed" in capsys.readouterr().out


def test_slurm_dry_run_prints_array_and_dependent_report(capsys):
    slurm_flags = "--cell=4", "--cell=1", "--cells_at_once=2", "--time=9", "--logs=/5%"
    run_arguments(["slurm", "--dry_run", *slurm_flags, *EXPERIMENT])
    _, array_argv, report_argv = map(shlex.split, capsys.readouterr().out.split("sbatch "))
    assert {"--array=1,4%2", "--time=9", "--output=/5%%/cell-%A_%a.log"} <= set(array_argv)
    assert {"--dependency=afterok:CELLS_JOB", "--time=9"} <= set(report_argv)


@pytest.mark.parametrize(
    ("target_arguments", "expected"),
    [
        ("local --processes=2", False),
        ("local --gpus=", False),
        ("local --gpus=0", True),
        ("slurm --partition=gpu --sbatch_flag=--gres=tmp:1", False),
        ("slurm --gpus_per_node=0", False),
        ("slurm --sbatch_flag=--gres=gpu:0", False),
        ("slurm --gpus_per_node=a100:10", True),
        ("slurm --sbatch_flag=--gres=tmp:1,gpu", True),
        ("slurm --sbatch_flag=--gres --sbatch_flag=gpu:a100:2", True),
        ("slurm --sbatch_flag=--gpus-per-task=1", True),
        ("slurm --sbatch_flag=--tres-per-task=gres/gpu=1", True),
        ("slurm --sbatch_flag=-G2", True),
    ],
)
def test_request_for_gpus_adds_require_accelerator(target_arguments, expected, capsys, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    run_arguments([*target_arguments.split(), "--dry_run", "--cell=0", *EXPERIMENT])
    assert capsys.readouterr().out.count("experiment --require_accelerator") == 2 * expected
