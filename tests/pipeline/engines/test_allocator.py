import os
import platform
import subprocess
import sys

import pytest

SCRIPT = """
import resource
from shortlist_pipeline._engines import reusing_memory

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(50):
        b"x" * size
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

size = 2**22
with reusing_memory():
    within = faults()
print(within, faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_freed_memory_is_reused_within_a_task_and_handed_back_after_it():
    as_under_a_nanny = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    within, after = map(int, subprocess.check_output([sys.executable, "-c", SCRIPT], env=as_under_a_nanny).split())
    assert 10 * within < after
