"""The simulated GPU's cuDNN, without the shim."""

import pytest
from test_sim import simulate

RUNTIME_OF = {"7.6.5": "10.2", "8.2.1": "11.2", "9.19.0": "13.0"}


@pytest.fixture
def steps(release, compiler):
    """Runs steps of clients/sim_cudnn.c, given as `name` for a success or `name:STATUS`."""

    def run(version, options, words):
        flags = [*release(version).flags, release(RUNTIME_OF[version]).path]
        client = compiler.build("sim_cudnn.c", *flags, f"-Wl,-rpath,{flags[-1].parent}")
        names, _, statuses = zip(*(word.partition(":") for word in words.split()))
        result = simulate(options, client, *names)
        assert result.out.split() == [it or "SUCCESS" for it in statuses], result.err

    return run


@pytest.mark.parametrize("version", RUNTIME_OF)
def test_each_major_accepts_and_refuses(steps, version):
    steps(
        version,
        "--gpu sm_75 --memory 64",
        """conv:BAD_PARAM create conv norm rnn add channels:BAD_PARAM output:NOT_SUPPORTED
        strided:NOT_SUPPORTED workspace:BAD_PARAM batch:NOT_SUPPORTED unsimulated:NOT_SUPPORTED
        fill conv:EXECUTION_FAILED create:INTERNAL_ERROR""",
    )


@pytest.mark.parametrize(
    ("version", "options", "words"),
    [
        ("7.6.5", "--gpu sm_86", "create conv:EXECUTION_FAILED"),
        ("7.6.5", "--gpu sm_70 --cudnn-version 7.3.1", "create conv norm:BAD_PARAM"),
        ("8.2.1", "--gpu sm_89", "create conv masked"),
        ("8.2.1", "--gpu sm_90", "create norm:EXECUTION_FAILED"),
        ("8.2.1", "--cudnn-version 8.0.4", "create rnn masked:BAD_PARAM"),
        ("8.2.1", "--fail cudnnCreate=ALLOC_FAILED@2", "create create:ALLOC_FAILED create"),
        ("8.2.1", "--fail cudnnSetRNNDataDescriptor=BAD_PARAM_NULL_POINTER", "rnn:BAD_PARAM"),
        ("9.19.0", "--gpu sm_70", "create conv:EXECUTION_FAILED"),
        ("9.19.0", "--gpu sm_70 --cudnn-version 9.10.2", "create conv"),
        ("9.19.0", "--gpu sm_35", "create:NOT_SUPPORTED_ARCH_MISMATCH"),
        ("9.19.0", "--driver 12.9", "create:NOT_INITIALIZED"),
        ("9.19.0", "--fail cuInit=cudaErrorUnknown", "create:NOT_INITIALIZED"),
        ("9.19.0", "", "create host conv:EXECUTION_FAILED"),
        (
            "9.19.0",
            "--fail cudnnAddTensor=CUDNN_STATUS_EXECUTION_FAILED",
            "create add:EXECUTION_FAILED conv",
        ),
    ],
)
def test_the_release_and_the_machine_decide(steps, version, options, words):
    steps(version, options, words)
