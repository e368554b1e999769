"""Probes barrier phases, clusters, atomics and matrix loads and stores."""

import functools

import numpy as np
from probe import HEADER, noise

SLOTS = 32


def run(driver, body, grid=1, block=32, cluster=None):
    """What each thread logged. `log x` in `body` appends the register x."""
    lines = [line.strip() for line in body.split(";") if line.strip()]
    slots = iter(range(0, 4 * SLOTS, 4))
    code = "\n".join(
        f"st.global.b32 [out+{next(slots)}], {line[4:]};"
        if line.startswith("log ")
        else f"{line};"
        for line in lines
    )
    ptx = f"""{HEADER}
    .entry probe(.param .u64 results, .param .u64 inputs) {{
      .shared .align 16 .b32 words[512];
      .shared .align 8 .b64 barrier;
      .reg .pred p, first;
      .reg .b32 thread, cta, mine, random, r<4>;
      .reg .b64 out, in, token, wide;
      mov.u32 cta, %ctaid.z;
      mov.u32 r0, %nctaid.y; mov.u32 r1, %ctaid.y; mad.lo.u32 cta, cta, r0, r1;
      mov.u32 r0, %nctaid.x; mov.u32 r1, %ctaid.x; mad.lo.u32 cta, cta, r0, r1;
      mov.u32 thread, %tid.x;
      mad.lo.u32 r0, cta, {block}, thread;
      ld.param.u64 out, [results];
      ld.param.u64 in, [inputs];
      mad.wide.u32 out, r0, {4 * SLOTS}, out;
      mad.wide.u32 in, r0, 4, in;
      ld.global.b32 random, [in];
      mov.u32 mine, words;
      mad.lo.u32 mine, thread, 4, mine;
      setp.eq.u32 first, thread, 0;
      {code}
      ret;
    }}"""
    threads = int(np.prod(grid)) * block
    results = driver.buffer(np.zeros((threads, SLOTS), np.uint32))
    inputs = driver.buffer(noise("inputs", threads, np.uint32))
    driver.launch(driver.kernel(ptx), [results, inputs], grid, block, cluster=cluster)
    return results.read()


def phases(count, *steps):
    """Logs which parities a wait would accept, at the start and after each step."""
    look = "".join(
        f"mbarrier.test_wait.parity.shared.b64 p, [barrier], {parity};"
        "selp.b32 r0, 1, 0, p; log r0;"
        for parity in (0, 1)
    )
    body = f"mbarrier.init.shared.b64 [barrier], {count}; {look}"
    for step in steps:
        name, *operands = step.split()
        result = "token, " if name.startswith("arrive") else ""
        arguments = ", ".join(["[barrier]", *operands])
        body += f"mbarrier.{name}.shared.b64 {result}{arguments}; {look}"
    return body


PHASES = {
    "three phases": phases(2, *["arrive"] * 6),
    "arrivals with a count": phases(5, "arrive 3", "arrive 2", "arrive 5"),
    "bytes after expect_tx": phases(
        1, "arrive.expect_tx 48", "complete_tx 16", "complete_tx 32"
    ),
    "bytes before expect_tx": phases(1, "complete_tx 64", "arrive.expect_tx 64"),
    "bytes before the arrival": phases(1, "expect_tx 32", "complete_tx 32", "arrive"),
    "expect_tx of nothing": phases(1, "arrive.expect_tx 0", "arrive.expect_tx 0"),
    "arrive_drop": phases(3, "arrive_drop", "arrive 2", "arrive", "arrive"),
    "tokens": phases(4, "arrive.noComplete 1")
    + """mbarrier.pending_count.b64 r0, token; log r0;
    mbarrier.test_wait.shared.b64 p, [barrier], token; selp.b32 r0, 1, 0, p; log r0;
    mbarrier.arrive.shared.b64 token, [barrier], 3;
    mbarrier.test_wait.shared.b64 p, [barrier], token; selp.b32 r0, 1, 0, p; log r0""",
}

CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
NEIGHBOUR = "mov.u32 r3, %cluster_ctarank; xor.b32 r3, r3, 1;"
REGISTERS = [
    *("cluster_ctarank", "cluster_nctarank", "laneid"),
    *("lanemask_eq", "lanemask_lt", "lanemask_le", "lanemask_gt", "lanemask_ge"),
    *(
        f"{name}.{axis}"
        for name in ("clusterid", "nclusterid", "cluster_ctaid", "cluster_nctaid")
        for axis in "xyz"
    ),
]
CLUSTERS = {
    "special registers": "".join(f"mov.u32 r0, %{x}; log r0;" for x in REGISTERS),
    "the rank in a shared address": f"""{NEIGHBOUR} shr.u32 r0, mine, 24; log r0;
        mapa.shared::cluster.u32 r0, mine, r3; sub.u32 r1, r0, mine; log r1;
        getctarank.shared::cluster.u32 r1, r0; log r1""",
    "remote loads and stores": f"""st.shared.b32 [mine], random; {CLUSTER_SYNC}
        {NEIGHBOUR} mapa.shared::cluster.u32 r1, mine, r3;
        ld.shared::cluster.b32 r0, [r1]; log r0;
        cvt.u64.u32 wide, mine; cvta.shared.u64 wide, wide; mapa.u64 wide, wide, r3;
        st.b32 [wide+1024], cta; {CLUSTER_SYNC}
        ld.shared.b32 r0, [mine+1024]; log r0""",
    "remote atomics": f"""st.shared.b32 [mine], 0; {CLUSTER_SYNC}
        mapa.shared::cluster.u32 r1, mine, 0;
        red.relaxed.cluster.shared::cluster.add.u32 [r1], random; {CLUSTER_SYNC}
        ld.shared.b32 r0, [mine]; log r0""",
    "st.async and a remote arrival": f"""
        @first mbarrier.init.shared.b64 [barrier], 1;
        fence.mbarrier_init.release.cluster; {CLUSTER_SYNC} {NEIGHBOUR}
        mov.u32 r2, barrier; mapa.shared::cluster.u32 r2, r2, r3;
        mapa.shared::cluster.u32 r1, mine, r3;
        st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [r1], random, [r2];
        @first mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64
            _, [r2], 128;
        poll: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [barrier], 0;
        @!p bra poll; ld.shared.b32 r0, [mine]; log r0; {CLUSTER_SYNC}""",
}

ATOMICS = [
    *("add.u32", "inc.u32", "dec.u32", "min.s32", "max.u32", "and.b32", "xor.b32"),
    *("exch.b32", "add.f32", "add.noftz.f16x2", "add.noftz.bf16x2"),
]
FILL = "".join(
    f"mul.lo.u32 r0, random, {2 * i + 1}; st.shared.b32 [mine+{128 * i}], r0;"
    for i in range(4)
)
ROW = "bar.sync 0; mad.lo.u32 r3, thread, 12, mine;"


def block_cases():
    yield (
        "barrier reductions",
        """setp.lt.s32 p, random, 0;
        bar.red.popc.u32 r0, 0, p; log r0;
        bar.red.and.pred p, 1, !first; selp.b32 r0, 1, 0, p; log r0;
        bar.red.or.pred p, 2, first; selp.b32 r0, 1, 0, p; log r0""",
    )
    yield (
        "elect and activemask",
        """
        elect.sync r0|p, -1; log r0; selp.b32 r0, 1, 0, p; log r0;
        activemask.b32 r0; log r0""",
    )
    for space, address in (("shared", "mine"), ("global", "in")):
        for operation in ATOMICS:
            yield (
                f"atom.{space}.{operation}",
                f"""
                st.{space}.b32 [{address}], random; brev.b32 r1, random;
                atom.{space}.{operation} r0, [{address}], r1; log r0;
                ld.{space}.b32 r0, [{address}]; log r0""",
            )
    for count in (1, 2, 4):
        registers = "{" + ", ".join(["r0", "r1", "r2", "random"][:count]) + "}"
        logs = "".join(f"log {x};" for x in registers[1:-1].split(", "))
        dump = "".join(f"ld.shared.b32 r0, [mine+{128 * i}]; log r0;" for i in range(4))
        for transpose in ("", ".trans"):
            form = f"sync.aligned.m8n8.x{count}{transpose}.shared.b16"
            load = f"{FILL} {ROW} ldmatrix.{form} {registers}, [r3]; {logs}"
            yield f"ldmatrix x{count}{transpose}", load
            yield (
                f"stmatrix x{count}{transpose}",
                f"""{FILL} {ROW}
                brev.b32 r1, random; not.b32 r2, r1;
                stmatrix.{form} [r3], {registers}; bar.sync 0; {dump}""",
            )


def probes(driver):
    prepare = functools.partial(functools.partial, run, driver)
    for name, body in PHASES.items():
        yield f"mbarrier: {name}", prepare(body, block=1)
    for name, body in CLUSTERS.items():
        for grid, cluster in (([4], [2]), ([4, 4, 2], [2, 2, 2]), ([2, 8], [1, 4])):
            shape = "x".join(map(str, cluster))
            yield f"cluster {shape}: {name}", prepare(body, grid, cluster=cluster)
    for name, body in block_cases():
        yield name, prepare(body)
