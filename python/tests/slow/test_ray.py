"""A cluster of two nodes on loopback, which these tests start. `.ci/full ray` runs them with no other network."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray
from ray.cluster_utils import Cluster

import thalweg

GROUP = 20_000


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    # Even with its statistics off, Ray asks each cloud's metadata service where it runs, unless this file says.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    os.environ.update(HOME=str(home), RAY_USAGE_STATS_ENABLED="0")
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    cluster.add_node(**node)
    ray.init(cluster.address, _node_ip_address="127.0.0.1")
    yield cluster.address
    ray.shutdown()
    cluster.shutdown()


def write_points(folder, files, groups):
    """The second row of each file is bad."""
    folder.mkdir()
    random, rows = np.random.default_rng(0), groups * GROUP
    for number in range(files):
        values = random.uniform(-1, 1, 2 * rows).astype("f")
        points = pa.FixedSizeListArray.from_arrays(pa.array(values, mask=np.arange(2 * rows) == 2), 2)
        table = pa.table({"id": np.arange(rows) + number * rows, "points": points})
        pq.write_table(table, folder / f"{number:02}.parquet", row_group_size=GROUP)
    return folder


def scorers():
    actors = ray._private.state.actors().values()
    return [actor["Pid"] for actor in actors if "Scorer" in actor["ActorClassName"] and actor["State"] == "ALIVE"]


def test_a_cluster_that_loses_a_worker_gives_the_local_rows(address, tmp_path):
    data, killed = write_points(tmp_path / "in", files=4, groups=20), []
    model = thalweg.load(shutil.copytree("examples/spirals", tmp_path / "model"), threads=1)
    local = thalweg.score(model, data, tmp_path / "local", keys="id", rejects=tmp_path / "local.jsonl")

    def kill_one_midway():
        while (done := len(list(tmp_path.glob(".*/results/*")))) < 10 or len(workers := scorers()) < 2:
            time.sleep(0.01)
        os.kill(workers[0], signal.SIGKILL)
        killed.append(done)

    threading.Thread(target=kill_one_midway, daemon=True).start()
    counts = thalweg.score(model, data, tmp_path / "ray", keys="id", rejects=tmp_path / "ray.jsonl", ray=address)
    assert killed and killed[0] < 80 and counts == local == (80 * GROUP - 4, 4)
    assert pq.read_table(tmp_path / "ray") == pq.read_table(tmp_path / "local")
    assert (tmp_path / "ray.jsonl").read_text() == (tmp_path / "local.jsonl").read_text()


def test_a_bad_row_stops_the_cluster(address, tmp_path):
    with pytest.raises(thalweg.errors.InvalidArgumentError, match="00.parquet, row 1: "):
        thalweg.score("examples/spirals", write_points(tmp_path / "in", 1, 2), tmp_path / "out", ray=address)
    assert not (tmp_path / "out").exists()


def peak_kilobytes(process):
    with open(f"/proc/{process}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def test_memory_stays_flat_at_ten_times_the_rows(address, tmp_path):
    def peaks(files):
        folder, seen, is_done = tmp_path / str(files), [], threading.Event()
        folder.mkdir()
        data, options = write_points(folder / "in", files, groups=10), {"keys": "id", "rejects": str(folder / "bad")}
        script = "import sys, json, thalweg; thalweg.score(*sys.argv[1:4], **json.loads(sys.argv[4]))"
        script += "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        command = [sys.executable, "-c", script, "examples/spirals", data, folder / "local", json.dumps(options)]

        def watch():
            while not is_done.wait(0.05):
                for worker in scorers():
                    try:  # noqa: SIM105
                        seen.append(peak_kilobytes(worker))
                    except (OSError, StopIteration):
                        pass

        threading.Thread(target=watch, daemon=True).start()
        thalweg.score("examples/spirals", data, folder / "ray", ray=address, **options)
        is_done.set()
        return np.array([int(subprocess.check_output(command)), max(seen)])

    few, many = peaks(2), peaks(20)
    print(f"peak kilobytes, locally and in an actor: {few} for 400,000 rows and {many} for 4,000,000")
    assert (many < 1.15 * few).all()
