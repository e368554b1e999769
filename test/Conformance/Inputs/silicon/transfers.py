"""Probes TMA: boxes, swizzles, edges, reductions, multicast and edited maps."""

import functools

import numpy as np
from cuda_driver import Element, Swizzle
from probe import HEADER, noise

TILE_BYTES = 8192
BITS = {Element.U8: 8, Element.U16: 16, Element.F16: 16, Element.BF16: 16}
BITS |= {Element.F64: 64, Element.U64: 64, Element.S64: 64}


def kernel(issue, finish, edit=""):
    """Fills a tile from `data`, lets thread 0 copy, and writes the tile back."""
    return f"""{HEADER}
    .entry probe(.param .align 64 .b8 tensorMap[128], .param .u64 data,
                 .param .u64 memory) {{
      .shared .align 1024 .b8 tile[{TILE_BYTES}];
      .shared .align 8 .b64 barrier;
      .reg .pred first, issuer, p;
      .reg .b32 thread, rank, word, at, mine;
      .reg .b64 map, slot, global;
      mov.u64 map, tensorMap;
      cvta.param.u64 map, map;
      ld.param.u64 slot, [data];
      ld.param.u64 global, [memory];
      mov.u32 thread, %tid.x;
      mov.u32 rank, %ctaid.x;
      mad.wide.u32 slot, rank, {TILE_BYTES}, slot;
      mad.wide.u32 slot, thread, 16, slot;
      mov.u32 mine, tile;
      mad.lo.u32 mine, thread, 16, mine;
      .reg .v4 .b32 chunk;
      ld.global.v4.b32 chunk, [slot];
      st.shared.v4.b32 [mine], chunk;
      setp.eq.u32 first, thread, 0;
      setp.eq.and.u32 issuer, rank, 0, first;
      @first mbarrier.init.shared.b64 [barrier], 1;
      fence.mbarrier_init.release.cluster;
      fence.proxy.async;
      barrier.cluster.arrive;
      barrier.cluster.wait;
      @!issuer bra issued;
      {edit}
      {issue}
    issued:
      {finish}
      barrier.cluster.arrive;
      barrier.cluster.wait;
      ld.shared.v4.b32 chunk, [mine];
      st.global.v4.b32 [slot], chunk;
      ret;
    }}"""


def await_bytes(count, mask=1):
    """Waits in the CTAs of `mask`. Giving up leaves a mark instead of hanging."""
    return f"""
      shr.u32 word, {mask}, rank;
      and.b32 word, word, 1;
      setp.eq.and.u32 p, word, 1, first;
      @!p bra done;
      mbarrier.arrive.expect_tx.shared.b64 _, [barrier], {count};
      mov.u32 at, 0;
    poll:
      mbarrier.test_wait.parity.shared.b64 p, [barrier], 0;
      @p bra done;
      add.u32 at, at, 1;
      setp.lt.u32 p, at, 1000000;
      @p bra poll;
      st.shared.u32 [tile+{TILE_BYTES - 4}], 0xDEAD;
    done:"""


AWAIT_STORE = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
COMPLETE = "mbarrier::complete_tx::bytes"


def copy(
    driver,
    element,
    dims,
    box,
    origin,
    swizzle=Swizzle.NONE,
    *,
    operation="load",
    offset=0,
    strides=None,
    mask=None,
    edits=(),
    **options,
):
    """The tiles and the global memory after one tensor copy."""
    size = BITS.get(element, 32) // 8
    pitch = -(-dims[0] * size // 16) * 16 + 16
    strides = strides or np.cumprod([pitch, *dims[1:-1]]).tolist()[: len(dims) - 1]
    memory = driver.buffer(noise("memory", 1 << 16))
    tiles = driver.buffer(noise("tile", (4 if mask else 1) * TILE_BYTES))
    tensor_map = driver.tensor_map(
        element, memory.address, dims, strides, box, swizzle, **options
    )
    source = f"[map, {{{', '.join(map(str, origin))}}}]"
    shape, tile = f"async.bulk.tensor.{len(dims)}d", f"[tile+{offset}]"
    if operation == "load":
        steps = [1, *options.get("element_strides", [1] * 5)[1:]]
        count = size * np.prod(
            [-(-n // step) for n, step in zip(box, steps, strict=False)]
        )
        issue = f"cp.{shape}.shared::cluster.global.{COMPLETE}"
        issue += ".multicast::cluster" if mask else ""
        issue += f" {tile}, {source}, [barrier]{f', {mask}' if mask else ''};"
        finish = await_bytes(count, mask or 1)
    else:
        reduce = ("", "") if operation == "store" else ("reduce.", f".{operation}")
        issue = f"cp.{reduce[0]}{shape}.global.shared::cta{reduce[1]}.bulk_group"
        issue += f" {source}, {tile};"
        finish = AWAIT_STORE

    edit, extra = "", memory
    if edits:
        extra = driver.buffer(np.frombuffer(tensor_map, np.uint8))
        edit = "".join(
            f"tensormap.replace.tile.{field}.global.b1024.b{bits} [global], {value};"
            for field, bits, value in edits
        )
        edit += """fence.proxy.tensormap::generic.release.gpu;
                   cvta.global.u64 map, global;
                   fence.proxy.tensormap::generic.acquire.gpu [map], 128;"""
    ctas = 4 if mask else 1
    function = driver.kernel(kernel(issue, finish, edit))
    arguments = [tensor_map, tiles, extra]
    driver.launch(function, arguments, ctas, TILE_BYTES // 16, cluster=ctas)
    return np.concatenate([tiles.read(), memory.read()])


def bulk(driver, issue, finish, ctas=1):
    memory = driver.buffer(noise("memory", 4096))
    tiles = driver.buffer(noise("tile", ctas * TILE_BYTES))
    function = driver.kernel(kernel(issue, finish))
    arguments = [bytes(128), tiles, memory]
    driver.launch(function, arguments, ctas, TILE_BYTES // 16, cluster=ctas)
    return np.concatenate([tiles.read(), memory.read()])


def tensor_cases():
    u8, f16, f32 = Element.U8, Element.F16, Element.F32
    for operation in ("load", "store"):
        how = {"operation": operation}
        for swizzle, span in zip(Swizzle, (48, 32, 64, 128), strict=True):
            what = f"{operation} swizzle {swizzle.name}"
            shape = (u8, [400, 50], [span, 20])
            yield f"{what} inside", (*shape, [32, 3], swizzle), how
            yield f"{what} far edges", (*shape, [384, 41], swizzle), how
            for offset in (128, 640):
                shifted = how | {"offset": offset}
                yield f"{what} at +{offset}", (*shape, [0, 0], swizzle), shifted
            if swizzle:
                narrow = (u8, [400, 50], [span // 2, 16], [16, 1], swizzle)
                yield f"{what} narrow rows", narrow, how
        yield f"{operation} 1d", (f32, [100], [64], [72]), how
        yield f"{operation} 3d", (f16, [40, 9, 5], [32, 4, 3], [16, 7, 3], 2), how
        yield f"{operation} 4d", (f32, [8, 5, 4, 3], [8, 2, 3, 2], [4, 4, 2, 1]), how
        five = (Element.F64, [6, 3, 4, 3, 2], [4, 2, 2, 2, 2], [4, 2, 1, 2, 0], 1)
        yield f"{operation} 5d", five, how
        yield f"{operation} ragged row", (f16, [21, 9], [32, 8], [0, 2]), how
        yield f"{operation} outside", (u8, [64, 8], [32, 4], [128, 20]), how
        stepped = how | {"element_strides": [1, 3]}
        yield (
            f"{operation} every third row",
            (f16, [32, 30], [16, 10], [8, 23]),
            stepped,
        )
        for element in (Element.TF32, Element.F32_FTZ, Element.TF32_FTZ):
            yield (
                f"{operation} {element.name}",
                (element, [64, 32], [64, 31], [0, 0]),
                how,
            )

    yield "load before the origin", (f16, [64, 20], [64, 8], [-8, -3], 3), {}
    stepped = {"element_strides": [2, 1]}
    yield "load with an inner element stride", (f16, [64, 9], [32, 4], [8, 1]), stepped
    overlapping = {"strides": [256, 128]}
    yield (
        "load shrinking strides",
        (u8, [128, 20, 2], [128, 16, 1], [0, 8, 1], 3),
        overlapping,
    )
    for element in (f16, Element.BF16, f32, Element.F64, Element.TF32):
        nan = {"nan_fill": True}
        yield f"load NaN fill {element.name}", (element, [13, 5], [16, 4], [0, 3]), nan
    for mask in (0b1111, 0b0110, 0b1001):
        shape = (u8, [256, 40], [128, 32], [128, 16], Swizzle.B128)
        yield f"multicast to {mask:04b}", shape, {"mask": mask}
    reductions = {
        "add": ["U32", "U64", "F16", "BF16", "F32"],
        "min": ["U32", "S32", "S64", "F16", "BF16"],
        "max": ["S32", "U64", "F16"],
        **{name: ["U32"] for name in ("inc", "dec", "and", "or", "xor")},
    }
    for operation, names in reductions.items():
        for name in names:
            shape = (Element[name], [48, 20], [32, 16], [24, 8])
            yield f"reduce {operation} {name}", shape, {"operation": operation}
    edits = {
        "size": [("global_dim", 32, "0, 40"), ("global_dim", 32, "1, 5")],
        "stride": [("global_stride", 64, "0, 512")],
        "box": [("box_dim", 32, "0, 32"), ("box_dim", 32, "1, 16")],
        "swizzle": [("swizzle_mode", 32, 2)],
        "type": [("elemtype", 32, 6), ("box_dim", 32, "0, 32")],
    }
    for name, changes in edits.items():
        yield f"edited {name}", (u8, [128, 20], [64, 8], [16, 1]), {"edits": changes}


def probes(driver):
    for name, arguments, options in tensor_cases():
        yield name, functools.partial(copy, driver, *arguments, **options)

    run = functools.partial(functools.partial, bulk, driver)
    load = f"cp.async.bulk.shared::cluster.global.{COMPLETE}"
    operands = "[tile+48], [global+32], 1040, [barrier]"
    yield "bulk load", run(f"{load} {operands};", await_bytes(1040))
    multicast = f"{load}.multicast::cluster {operands}, 10;"
    yield "bulk multicast", run(multicast, await_bytes(1040, 10), 4)
    to_peer = f"""mov.u32 at, tile; mapa.shared::cluster.u32 at, at, 1;
        mov.u32 word, barrier; mapa.shared::cluster.u32 word, word, 1;
        cp.async.bulk.shared::cluster.shared::cta.{COMPLETE}
            [at+256], [tile+16], 512, [word];"""
    yield "bulk copy to a peer", run(to_peer, await_bytes(512, 2), 2)
    store = "async.bulk.global.shared::cta.bulk_group"
    operands = "[global+16], [tile+64], 2000;"
    yield "bulk store", run(f"cp.{store} {operands}", AWAIT_STORE)
    for operation in ("add.f32", "add.noftz.f16", "max.s32"):
        issue = f"cp.reduce.{store}.{operation} {operands}"
        yield f"bulk reduce {operation}", run(issue, AWAIT_STORE)
    partial = """cp.async.cg.shared.global [tile+16], [global+32], 16, 5;
        cp.async.ca.shared.global [tile+40], [global+8], 8;
        cp.async.ca.shared.global [tile+64], [global], 4, 0;"""
    yield "cp.async with zero fill", run(partial, "cp.async.wait_all;")
