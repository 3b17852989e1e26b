"""The GPU's pruning keeps exactly the entries that the CPU's does."""

from launch import Setting, launch, on


@on(Setting("gpu"))
def test_every_method_agrees_with_the_cpu(setting):
    done = launch("tests/internal/prune_gpu")
    assert (done.returncode, done.stdout) == (0, "601 cases agree\n"), done.stderr
