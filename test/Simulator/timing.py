# RUN: %python %s %sim
"""The timing model follows the dependencies and resources of any kernel."""

import os
import re
import sys

import numpy as np
from kernel_cases import FAULTED, PASSED, kernel, run_apart, wait

CYCLES_PER_MICROSECOND = 1965
WORK = "mov.b32 i, 0; work: add.u32 i, i, 1; setp.lt.u32 p, i, 5000; @p bra work;"
os.environ["NVFP4_SIM_COUNTERS"] = "1"


def launch(body, **options):
    def run(driver):
        data = driver.buffer(np.zeros(1 << 20, np.uint32))
        ptx = kernel(body, ".extern .shared .align 16 .b8 dynamic[];")
        driver.launch(driver.kernel(ptx), [data], **{"block": 64, **options})

    return run_apart(run)


def figure(unit, body, **options):
    status, log = launch(body, **options)
    assert status == PASSED, log
    return float(re.search(rf"([\d.]+) {unit}", log)[1])


def cycles(body, **options):
    return figure("us", body, **options) * CYCLES_PER_MICROSECOND


def assert_near(got, want):
    np.testing.assert_allclose(got, want, rtol=0.02)


def work_in(warp):
    return f"{{ @!{warp} bra done; {WORK} done: }}"


idle = cycles("")
work = cycles(work_in("warp0")) - idle
assert work >= 15000

# Warps overlap, unless a barrier stands between them.
assert_near(cycles(work_in("warp0") + work_in("warp1")) - idle, work)
assert_near(
    cycles(work_in("warp0") + "bar.sync 0;" + work_in("warp1")) - idle, 2 * work
)
INIT = "@first mbarrier.init.shared.b64 [bars], 1; bar.sync 0;"
ARRIVE = "@lane0 mbarrier.arrive.shared.b64 _, [bars];"
handover = (
    f"{INIT} @warp0 bra taker; {{ {WORK} }} {ARRIVE} ret;"
    f"taker: {wait('bars', 0)} {{ {WORK} }}"
)
assert_near(cycles(handover) - idle, 2 * work)

# CTAs overlap until the SMs are full.
large = {"shared_bytes": 200_000}
assert_near(cycles(work_in("warp0"), grid=148, **large) - idle, work)
assert_near(cycles(work_in("warp0"), grid=149, **large) - idle, 2 * work)
assert figure("SMs", "", grid=100) == 100
assert figure("SMs", "", grid=200) == 148

# A dependent launch starts sooner, but waits for the kernel before it.
early = cycles("", dependent=True)
assert early < cycles("griddepcontrol.wait;", dependent=True) < idle


def copies(stride, serial):
    """Each CTA loads 32 blocks of 512 bytes, `stride` bytes after the last's."""
    start = f"@!first ret; mad.wide.u32 x, cta, {stride}, data; mov.b32 a, dynamic;"
    steps = [
        f"cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
        f"[a+{i * 512}], [x+{i * 512}], 512, [bars];"
        for i in range(32)
    ]
    groups = steps if serial else ["".join(steps)]
    expect = f"mbarrier.arrive.expect_tx.shared.b64 _, [bars], {16384 // len(groups)};"
    return (
        INIT
        + start
        + "".join(
            expect + group + wait("bars", i % 2) for i, group in enumerate(groups)
        )
    )


# Loads overlap if they are in flight together, and share memory's bandwidth
# unless L2 has their data.
room = {"shared_bytes": 16384}
together = cycles(copies(0, serial=False), **room) - idle
assert 900 < together < 2000
assert cycles(copies(0, serial=True), **room) - idle > 32 * 900
same, apart = (copies(stride, serial=False) for stride in (0, 16384))
assert figure("bytes loaded", same, grid=148, **room) == 148 * 16384
assert figure("bytes read from memory", same, grid=148, **room) == 16384
assert figure("bytes read from memory", apart, grid=148, **room) == 148 * 16384
assert cycles(apart, grid=148, **room) > cycles(same, grid=148, **room) + 200

# Stores move whole sectors.
assert figure("stored", "st.global.b32 [mine], tid;") == 64 * 4
scatter = "mad.wide.u32 x, tid, 64, data; st.global.b32 [x], tid;"
assert figure("stored", scatter) == 64 * 32

for variable, value, message in [
    ("NVFP4_SIM_TRACE", f"{sys.argv[0]}/trace.json", "cannot write the trace"),
    ("NVFP4_SIM_DEVICE", "h200", "model Blackwell, but the chip is h200"),
    ("NVFP4_SIM_COUNTERS", "yes", "must be 0 or 1"),
]:
    os.environ[variable] = value
    status, log = launch("")
    assert status == FAULTED and message in log, log
    del os.environ[variable]
