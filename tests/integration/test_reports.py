"""Saved reports and `cudnnguard report`. Every finding on the simulated GPU is also replayed from
its report, by harness.simulated."""

import copy
import json
import random
import resource
import stat
from pathlib import Path

import pytest
from harness import COMMAND, run, without_system_libraries

KEPT = Path(__file__).parent / "reports"
BAD_TENSOR = "lib.tensor(0, 1, 1, 1)"


def report(*arguments):
    return run([*without_system_libraries(COMMAND), "report", *arguments], shim=False)


@pytest.fixture
def saved(job, tmp_path):
    def save(code, options=None, **more):
        env = {"CUDNNGUARD_REPORT_DIR": tmp_path / "new" / "folder", **more.pop("env", {})}
        result = job(code, options, env=env, text=True, **more)
        return result, sorted((tmp_path / "new" / "folder").glob("*"))

    return save


def test_a_report_prints_what_the_process_did(saved):
    result, (path,) = saved("must(search(convolution()))", "--no-engines", env={"RANK": 3})
    document = json.loads(path.read_text())
    assert (document["schema"], list(document)) == (1, ["schema", "findings", "facts"])
    assert (
        document["facts"]["failures"][0]["moment"]["recent_calls"][-1]
        == "cudnnBackendFinalize -> CUDNN_STATUS_NOT_SUPPORTED"
    )
    assert (stat.S_IMODE(path.stat().st_mode), "rank3" in path.name) == (0o600, True)
    title, *finding = report(path).out.splitlines()
    assert "rank 3" in title
    assert finding == result.err.splitlines()[:-1]
    assert report(path.parent).out == report(path).out


def test_the_findings_come_from_the_facts(saved):
    _, (path,) = saved("must(convolve())", "--fail cudnnConvolutionForward=EXECUTION_FAILED")
    document = json.loads(path.read_text())
    document["findings"] = []
    document["facts"]["failures"][0]["moment"]["context"]["free"] = 4096
    document["facts"]["a member from the future"] = 1
    path.write_text(json.dumps(document, indent=2), encoding="utf-8-sig")
    assert "error[out-of-memory]" in report(path).out


@pytest.mark.parametrize(
    "code",
    [
        "must(rt.GetDeviceCount(out()))",
        "handle()",
        "ctypes.CDLL('libcudnn.so.6')",
        "lib.library.cudnnRNNForwardTraining",
    ],
)
def test_failures_with_no_gpu_are_reached_again_too(saved, no_driver, code):
    _, (path,) = saved(code)
    again = [json.loads(line) for line in report("--json", path).out.splitlines()]
    assert again == json.loads(path.read_text())["findings"]
    assert again[0]["confidence"] == "proven"


def test_one_report_for_each_process_with_a_finding(saved):
    assert saved("rt.GetDeviceCount(out())")[1] == []
    code = f"""
        {BAD_TENSOR}; lib.filter(1, 1)
        if os.fork() == 0:
            {BAD_TENSOR}; os.kill(os.getpid(), 9)
        os.wait()
    """
    _, paths = saved(code, env={"CUDNNGUARD_LOG": "off"})
    assert sorted(len(json.loads(path.read_text())["findings"]) for path in paths) == [1, 2]


def test_a_report_that_cannot_be_written_leaves_no_half_and_does_no_harm(saved, job):
    result, paths = saved(
        f"{BAD_TENSOR}; print('on')",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert (result.status, result.out, paths) == (0, "on\n", [])
    assert "cannot save a report in" in result.err
    result = job(
        f"{BAD_TENSOR}; lib.filter(1, 1)", None, env={"CUDNNGUARD_REPORT_DIR": "/dev/null/x"}
    )
    assert (result.status, len(result.entries("warning")), len(result.codes)) == (0, 1, 2)


def test_a_program_saves_a_report_itself(job, tmp_path):
    code = f"""
        save = ctypes.CDLL(None).cudnnguard_save_report
        {BAD_TENSOR}
        print(save({bytes(tmp_path / "r.json")!r}), save(b"/absent/r.json"), save(None))
    """
    assert job(code, None).out == "0 2 22\n"
    assert "error[bad-param]" in report(tmp_path / "r.json").out


@pytest.mark.parametrize("path", sorted(KEPT.glob("*.json")), ids=lambda path: path.stem)
def test_reports_of_every_schema_still_open(path):
    again = [json.loads(line)["code"] for line in report("--json", path).out.splitlines()]
    assert again == [it["code"] for it in json.loads(path.read_text())["findings"]]
    assert again


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[: len(text) // 2], "not valid JSON"),
        (lambda text: "", "not valid JSON"),
        (lambda text: "[]", "no cudnnguard report"),
        (
            lambda text: text.replace('"schema": 1', '"schema": 2'),
            "schema 2, but this cudnnguard reads only up to schema 1",
        ),
        (lambda text: text.replace('"failures"', '"other"'), "damaged"),
        (
            lambda text: text.replace('"arch": 86', '"arch": "86"'),
            '"arch" has a value that is not valid',
        ),
        (lambda text: text.replace(' cudnnBackendFinalize"', ' cudnnFuture"'), "newer cudnnguard"),
    ],
)
def test_a_damaged_report_is_named_and_the_others_are_still_read(tmp_path, change, words):
    good = KEPT / "1-no-engine.json"
    (tmp_path / "bad.json").write_text(change(good.read_text()))
    result = report(tmp_path / "bad.json", good)
    assert (result.status, result.out) == (2, report(good).out)
    assert result.err.startswith(f"cudnnguard: cannot read {tmp_path}/bad.json: ")
    assert words in result.err


def test_usage_errors(tmp_path):
    for arguments, words in (
        ([], "no report given"),
        (["--jason"], "unknown flag"),
        ([tmp_path], "holds no report"),
        ([tmp_path / "x"], "No such file"),
    ):
        result = report(*arguments)
        assert (result.status, words in result.err) == (2, True)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], (dict, list)):
            yield from places(value[key])


def test_no_change_to_a_report_crashes_the_command(tmp_path):
    chance = random.Random(1)
    values = [0, -1, 1, 2, 2**31 - 1, -(2**63), 2**62, "", "\x1b[2J%s", None, True, [], {}, [0] * 9]
    documents = [json.loads(path.read_text()) for path in KEPT.glob("*.json")]
    for number in range(1500):
        document = copy.deepcopy(chance.choice(documents))
        spots = list(places(document["facts"]))
        for holder, key in chance.sample(spots, 2):
            other, other_key = chance.choice(spots)
            like = [
                it
                for it in [*values, copy.deepcopy(other[other_key])]
                if type(it) is type(holder[key])
            ]
            holder[key] = chance.choice(like if chance.random() < 0.9 else values)
        (tmp_path / f"{number}.json").write_text(json.dumps({**document, "findings": []}))
    result = report(tmp_path)
    assert result.status == 2
    assert result.out.count(f"{tmp_path}/") + len(result.err.splitlines()) == 1500
    assert result.out.count("error[") > 500
    assert "\x1b" not in result.out + result.err
