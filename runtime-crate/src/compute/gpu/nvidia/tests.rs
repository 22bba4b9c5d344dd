//! Plans for NVIDIA's GPUs, which needs none of them. With `PRIMULA_TEST_SOURCES=FOLDER` the
//! programs are also written there, for `tests/gpu/nvidia.sh` to compile.

use crate::compute::gpu::implementations::entries;
use crate::compute::gpu::recipe::{Job, Path, Recipe};
use crate::compute::gpu::settings::Settings;
use crate::op::{Arg, Op, Operands};
use crate::{Aspect, DeviceInfo, DeviceType, Result};

const PROBLEMS: &str = include_str!("../../../../tests/gpu_nvidia.txt");

fn device(capability: (u32, u32)) -> DeviceInfo {
    DeviceInfo {
        device_type: DeviceType::Gpu,
        compute_units: 132,
        max_work_group_size: 1024,
        local_memory: 48 << 10,
        aspects: vec![Aspect::Fp64, Aspect::OnlineCompiler],
        nvidia_compute_capability: Some(capability),
        ..DeviceInfo::default()
    }
}

/// `name` is that of an implementation, without its prefix.
fn plan(info: &DeviceInfo, name: &str, problem: &str) -> Result<Recipe> {
    let op: Op = problem.parse()?;
    let mut entries = entries(&op).into_iter();
    let entry = entries.find(|entry| entry.name.ends_with(&format!(":{name}")));
    let planner = entry.expect(name).planner;
    let mut constants = Operands(Vec::new());
    if let Op::SparseMatmul(op) = &op {
        let (rows, nonzeros) = (op.matrix.rows(), op.matrix.nonzeros());
        let offsets = (0..=rows).flat_map(|row| ((row * nonzeros / rows) as i32).to_ne_bytes());
        constants.0 = vec![
            (Arg::RowOffsets, offsets.collect()),
            (Arg::ColumnIndices, vec![0; 4 * nonzeros]),
        ];
    }
    let settings = &Settings::from_environment()?;
    let job = Job {
        op: &op,
        info,
        settings,
        path: Path::Nvidia,
        constants: &constants,
        aligned: true,
        varies: false,
    };
    let mut recipe = Recipe::default();
    job.check()
        .and_then(|()| planner(&job, &mut recipe))
        .map(|()| recipe)
}

#[test]
fn each_problem_gets_kernels_of_its_own() {
    let folder = std::env::var_os("PRIMULA_TEST_SOURCES").map(std::path::PathBuf::from);
    let own = std::env::var("PRIMULA_TEST_PROBLEMS");
    let lines = own.as_deref().unwrap_or(PROBLEMS).lines().enumerate();
    for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        let (least, rest) = line.strip_prefix("9 ").map_or((8, line), |rest| (9, rest));
        let (name, problem) = rest.split_once(' ').unwrap();
        for major in least..=9 {
            let recipe = plan(&device((major, 0)), name, problem).expect(line);
            assert!(
                recipe.launches.iter().any(|launch| launch.specialized),
                "{line}"
            );
            for (place, launch) in recipe.launches.iter().enumerate() {
                assert!(major == 9 || !launch.for_sm_90a, "{line}");
                if let Some(folder) = &folder {
                    let name = format!(
                        "sm_{major}0-line{}-{place}-{}.cl",
                        number + 1,
                        launch.kernel
                    );
                    std::fs::write(folder.join(name), launch.source()).unwrap();
                }
            }
        }
    }
}

#[test]
fn tensor_cores_say_why_they_decline() {
    let product =
        |kind| format!("matmul src={kind}:512x512 weights={kind}:512x512 dst={kind}:512x512");
    for (capability, problem, reason) in [
        ((9, 0), product("f32"), "allow_tf32 is not set"),
        ((8, 0), product("f64"), "f64 needs"),
        ((7, 5), product("f16"), "compute capability 8.0"),
    ] {
        let error = plan(&device(capability), "tensor_cores", &problem)
            .err()
            .expect(reason);
        assert!(error.message().contains(reason), "{error}");
    }
}
