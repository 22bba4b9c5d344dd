//! An operation with two outputs, made of two plans: `dst = |src|`, and `mean = src²`.

use std::sync::mpsc;
use std::time::Duration;

use super::*;
use crate::{Buffer, Device};

const SECOND: Arg = Arg::Mean;
const SOURCE: [f32; 4] = [-1.0, 2.0, -3.0, 4.0];
const RESULTS: [[f32; 4]; 2] = [[1.0, 2.0, 3.0, 4.0], [1.0, 4.0, 9.0, 16.0]];

struct Both([Arc<dyn Plan>; 2]);

impl Plan for Both {
    fn record(
        self: Arc<Self>,
        _: &Queue,
        _: Operands<Memory>,
        _: &mut crate::runtime::Sequence,
    ) -> Result<()> {
        unreachable!("these tests record nothing")
    }

    fn submit(
        self: Arc<Self>,
        queue: &Queue,
        operands: Operands<Memory>,
        after: &[Event],
    ) -> Result<Event> {
        let [absolute, square] = self.0.clone();
        let renamed = [(Arg::SRC, Arg::SRC), (Arg::Dst, SECOND)];
        let renamed = renamed.map(|(name, arg)| (name, operands[arg].clone()));
        let squared = square.submit(queue, Operands(renamed.into()), after)?;
        absolute.submit(queue, operands, &[squared])
    }
}

fn two_outputs(queue: &Queue) -> Result<Primitive> {
    let eltwise = |kind| {
        Primitive::new(
            queue,
            format!("eltwise kind={kind} src=f32:4").parse::<Op>()?,
        )
    };
    let (mut both, square) = (eltwise("abs")?, eltwise("square")?);
    both.slots
        .insert(1, Slot::new(Operand::output(SECOND, *both.op.dst())));
    both.plan = Some(Arc::new(Both([both.plan.unwrap(), square.plan.unwrap()])));
    Ok(both)
}

fn named([src, second, dst]: [&Memory; 3]) -> [(Arg, &Memory); 3] {
    [(Arg::SRC, src), (SECOND, second), (Arg::Dst, dst)]
}

#[test]
fn each_output_is_checked_against_every_other_operand() -> Result<()> {
    let queue = Queue::new(&Device::cpu()?)?;
    let primitive = two_outputs(&queue)?;
    let [a, b, c] = [(); 3].map(|()| queue.upload(&SOURCE).unwrap());
    let (read_only, short) = (b.as_input(), b.slice(..12)?);
    for (memories, fault) in [
        ([&a, &a, &c], "mean: overlaps src"),
        ([&a, &b, &b], "dst: overlaps mean"),
        ([&a, &short, &c], "mean: f32:4 needs 16 bytes"),
        ([&a, &read_only, &c], "read-only"),
    ] {
        let error = primitive
            .execute(&queue, &named(memories), &[])
            .expect_err(fault);
        assert!(error.message().contains(fault), "{error}");
    }
    // Only `dst` may take the place of the source.
    primitive.execute(&queue, &named([&a, &b, &a]), &[])?;
    assert_eq!([queue.to_vec::<f32>(&a)?, queue.to_vec(&b)?], RESULTS);
    Ok(())
}

#[test]
fn a_reader_of_either_output_follows_the_operation() -> Result<()> {
    let mut devices = Device::all()?;
    devices.retain(|device| device.check_kernels().is_ok());
    assert!(!devices.is_empty());
    for device in devices {
        let queue = Queue::new(&device)?;
        let (primitive, src) = (two_outputs(&queue)?, queue.upload(&SOURCE)?);
        let (dst, second) = (Buffer::new(16)?.on(&queue)?, Buffer::new(16)?.on(&queue)?);
        let (open, gate) = mpsc::channel::<()>();
        let held = queue.command().host_task(move || {
            _ = gate.recv();
            Ok(())
        })?;
        primitive.execute(&queue, &named([&src, &second, &dst]), &[held])?;

        // Each on a queue of its own, so that nothing but its operand holds it back.
        let mut readers = Vec::new();
        for output in [&dst, &second] {
            let queue = Queue::new(&device)?;
            let copy = queue.upload(&[0_f32; 4])?;
            readers.push((queue.command().copy(&copy, output)?, copy, queue));
        }
        std::thread::sleep(Duration::from_millis(100));
        assert!(!readers.iter().any(|it| it.0.is_complete()), "{device}");
        drop(open);
        for ((_, copy, queue), result) in readers.iter().zip(RESULTS) {
            assert_eq!(queue.to_vec::<f32>(copy)?, result, "{device}");
        }
    }
    Ok(())
}
