//! Each check is shown a kernel that it must refuse.

use crate::Result;
use crate::launch::{Counts, Launch, Order};
use crate::memory::Global;

/// Runs two blocks of two threads. `%out` is the address of four words, and `%own` that of the thread's.
fn run(body: &str, order: Order) -> Result<[u32; 4]> {
    let module = crate::parse::module(&format!(
        ".visible .entry run(.param .u64 array) {{
            .reg .pred %p; .reg .b32 %r<4>; .reg .b64 %out, %own; .shared .align 4 .b8 cell[4];
            ld.param.u64 %out, [array];
            mad.lo.s32 %r0, %ctaid.x, %ntid.x, %tid.x;
            mad.wide.s32 %own, %r0, 4, %out;
            {body}
            ret;
        }}"
    ))?;
    let (mut words, mut global) = ([0u32; 4], Global::default());
    // SAFETY: the words outlive the launch, which alone uses them.
    unsafe { global.map(words.as_mut_ptr().cast(), 16, true) };
    let launch = Launch { module: &module, grid: [2, 1, 1], block: [2, 1, 1], shared_bytes: 0, order };
    launch.run(words.as_ptr().addr().to_le_bytes().into(), &mut global, &mut Counts::default())?;
    Ok(words)
}

#[test]
fn faults_are_named() {
    for (body, cause) in [
        ("st.global.u32 [%own+4], 1;", "out of bounds"),
        ("st.shared.u32 [cell+4], 1;", "out of bounds"),
        ("st.global.u32 [%out+2], 1;", "misaligned"),
        ("ld.global.u32 %r1, [%own];", "nothing has written"),
        (
            "setp.eq.s32 %p, %r0, 0; @%p st.shared.u32 [cell], 1; bar.sync 0; ld.shared.u32 %r1, [cell];",
            "in thread 0 of block 1",
        ),
        ("setp.eq.s32 %p, %tid.x, 0; @%p bar.sync 0;", "do not all meet"),
        ("setp.eq.s32 %p, %tid.x, 0; @%p bar.sync 0; @!%p bar.sync 0;", "do not all meet"),
        ("setp.eq.s32 %p, %tid.x, 0; @%p shfl.sync.up.b32 %r1, %r0, 1, 0, 3;", "do not all meet"),
        ("shfl.sync.up.b32 %r1, %r0, 1, 0, -1;", "a whole warp"),
        ("frobnicate.u32 %r1, 1;", "not known"),
    ] {
        let fault = run(body, Order::Forwards).unwrap_err();
        assert!(fault.contains(cause), "{body}: {fault}");
    }
}

#[test]
fn a_race_shows_in_another_order_and_a_barrier_ends_it() {
    let exchange = |barrier: &str| {
        format!(
            "st.shared.u32 [cell], 9; bar.sync 0; setp.eq.s32 %p, %tid.x, 0; @%p st.shared.u32 [cell], %r0; {barrier}
            ld.shared.u32 %r1, [cell]; st.global.u32 [%own], %r1;"
        )
    };
    let both = |body: &str| [Order::Forwards, Order::Backwards].map(|order| run(body, order).unwrap());
    assert_eq!(both(&exchange("")), [[0, 0, 2, 2], [0, 9, 2, 9]]);
    assert_eq!(both(&exchange("bar.sync 0;")), [[0, 0, 2, 2]; 2]);
    assert_eq!(both("st.global.u32 [%out], %ctaid.x;").map(|words| words[0]), [1, 0]);
}

#[test]
fn a_shuffle_takes_from_a_lane_that_is_in_range() {
    for (shuffle, wanted) in [
        ("up.b32 %r1|%p, %r0, 1, 0", [0, 10, 2, 12]),
        ("down.b32 %r1|%p, %r0, 1, 1", [11, 1, 13, 3]),
        ("down.b32 %r1|%p, %r0, 1, 0x1f1f", [0, 1, 2, 3]),
    ] {
        let body = format!("shfl.sync.{shuffle}, 3; @%p add.s32 %r1, %r1, 10; st.global.u32 [%own], %r1;");
        assert_eq!(run(&body, Order::Shuffled), Ok(wanted), "{shuffle}");
    }
}

#[test]
fn instructions_give_the_manuals_values() {
    for (instruction, wanted) in [
        ("add.rn.f32 %r1, 0f3F800000, 0f33C00000", 0x3f80_0001),
        ("add.rz.f32 %r1, 0f3F800000, 0f33C00000", 0x3f80_0000),
        ("mul.ftz.f32 %r1, 0f00800000, 0f3F000000", 0),
        ("min.f32 %r1, 0f00000000, 0f80000000", 0x8000_0000),
        ("cvt.rzi.s32.f32 %r1, 0f7F800000", 0x7fff_ffff),
        ("cvt.rn.f16.f32 %r1, 0f3F800000", 0x3c00),
        ("mul.hi.s32 %r1, -2, 3", u32::MAX),
        ("sub.cc.u32 %r2, 0, 1; subc.u32 %r1, 5, 1", 3),
        ("bfe.s32 %r1, 0xf0, 4, 4", u32::MAX),
        ("bfi.b32 %r1, 5, 0xff, 4, 4", 0x5f),
        ("prmt.b32 %r1, 0x44332211, 0x88776655, 0xf540", 0xff66_5511),
        ("shf.l.wrap.b32 %r1, 0x80000000, 1, 33", 3),
    ] {
        assert_eq!(
            run(&format!("{instruction}; st.global.u32 [%own], %r1;"), Order::Shuffled),
            Ok([wanted; 4]),
            "{instruction}"
        );
    }
}
