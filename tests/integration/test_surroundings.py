"""What footpath takes from the machine that it runs on."""

import subprocess
import sys

import pytest

from footpath.shared.errors import InputError
from footpath.shared.storage.s3_store import S3Store
from tests.support.deployment import environment
from tests.support.servers import with_own_mounts


def test_threads_obey_a_containers_cpu_limit():
    count = "from footpath.shared.threads import thread_count; print(thread_count())"
    script = f"""
        mount -t tmpfs tmpfs /sys/fs/cgroup && cd /sys/fs/cgroup
        touch cgroup.controllers && echo "100000 100000" > cpu.max
        mkdir cpu && echo 100000 | tee cpu/cpu.cfs_quota_us > cpu/cpu.cfs_period_us
        {sys.executable} -c '{count}'
    """
    command = [*with_own_mounts(), "sh", "-ec", script]
    assert subprocess.check_output(command, env=environment(), text=True) == "1\n"


def test_an_aws_profile_is_refused_rather_than_ignored(monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "mall")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    with pytest.raises(InputError, match="reads no profiles"):
        S3Store("s3://footpath")
