//! Executions allocate no workspace, and that of a convolution does not grow with the image.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::process::Command;

use primula::op::Op;
use primula::{Device, Primitive};

use crate::support::{Case, Fill, Passing, Prepared};
use crate::{large, queue};

/// What the queue's record of one command and its operands may take.
const COMMAND_BYTES: usize = 3 << 10;

thread_local!(static ALLOCATED: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn executions_allocate_no_workspace() {
    // Other tests would borrow the workspace meanwhile, so this one gets a process to itself.
    if std::env::var_os("PRIMULA_TEST_ALONE").is_none() {
        let mut alone = Command::new(std::env::current_exe().unwrap());
        alone.args(["executions_allocate_no_workspace", "--nocapture"]);
        let output = alone.env("PRIMULA_TEST_ALONE", "1").output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        return assert!(stdout.contains("1 passed"), "{stderr}");
    }
    let mut with_workspace = 0;
    for problem in large::problems().iter().take(50) {
        let (queue, case) = (queue(), Case::new(problem, Fill::Ordinary));
        let prepared = Prepared::new(&queue, &case, Passing::default()).unwrap();
        let (operands, before) = (prepared.operands(), ALLOCATED.get());
        prepared.primitive.execute(&queue, &operands, &[]).unwrap();
        let bytes = ALLOCATED.get() - before;
        assert!(bytes <= COMMAND_BYTES, "{bytes} bytes for {problem}");
        with_workspace += usize::from(prepared.primitive.workspace_bytes() > COMMAND_BYTES);
    }
    assert!(with_workspace >= 10);
}

#[test]
fn a_convolutions_workspace_is_bounded() {
    let threads = Device::cpu().unwrap().info().compute_units;
    for (src, weights) in [("f32", "f32"), ("bf16", "bf16"), ("s8", "s8")] {
        for layout in ["", ":acdb"] {
            // An im2col copy would take 18 GB or more.
            let image = format!("{src}:8x64x2000x2000{layout}");
            let problem =
                format!("convolution src={image} weights={weights}:64x64x3x3 dst={image} pad=1x1");
            let primitive = Primitive::new(&queue(), problem.parse::<Op>().unwrap()).unwrap();
            let bytes = primitive.workspace_bytes();
            assert!(bytes <= threads * (3 << 20), "{bytes} bytes for {problem}");
        }
    }
}
