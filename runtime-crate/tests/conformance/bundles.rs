//! Building kernel bundles, and asking about kernels.

use primula::ErrorKind::{Build, InvalidArgument};
use primula::{Aspect, KernelBundle, NdRange};

use crate::rig::{COUNT, Outcome, Rig, SOURCE, checks, ramp, ramp_after, refused, spirv};

checks!("bundles":
    from_source, from_spirv, from_a_binary, missing_forms_are_refused, source_as_editors_save_it,
    bad_source, bad_spirv, an_undefined_function, bad_binaries, kernel_queries,
);

fn works(rig: &Rig, bundle: &KernelBundle) -> Outcome {
    let names = ["advance", "arguments", "fixed", "places", "reverse_groups"];
    assert_eq!(bundle.kernel_names()?, names);
    refused(
        bundle.kernel("advanse"),
        InvalidArgument,
        &["`advanse`", "advance, arguments"],
    );
    let (queue, kernel) = (rig.queue()?, bundle.kernel("advance")?);
    let data = queue.upload(&ramp())?;
    let launch = |arguments: &[_]| {
        // SAFETY: there is one work-item for each element.
        unsafe {
            queue
                .command()
                .launch(&kernel, NdRange::new([COUNT], [32]), arguments)
        }
    };
    // However the bundle was made, a number is never followed as a pointer.
    refused(
        launch(&[8_u64.into(), 1_u32.into()]),
        InvalidArgument,
        &["argument 0"],
    );
    launch(&[(&data).into(), 1_u32.into()])?;
    assert_eq!(queue.to_vec::<u32>(&data)?, ramp_after([1]));
    Ok(())
}

fn from_source(rig: &Rig) -> Outcome {
    rig.need(Aspect::OnlineCompiler)?;
    works(rig, &rig.bundle()?)
}

fn from_spirv(rig: &Rig) -> Outcome {
    rig.need(Aspect::Spirv)?;
    works(
        rig,
        &KernelBundle::from_spirv(&rig.context, &spirv("kernels"), "")?,
    )
}

fn from_a_binary(rig: &Rig) -> Outcome {
    rig.need_driver()?;
    works(
        rig,
        &KernelBundle::from_binary(&rig.context, &rig.bundle()?.binary()?, "")?,
    )
}

fn missing_forms_are_refused(rig: &Rig) -> Outcome {
    use primula::ErrorKind::{RuntimeMissing, Unsupported};
    let nothing = rig
        .queue()?
        .command()
        .parallel_for(NdRange::global([1]), 0, |_| Ok(()));
    let source = KernelBundle::from_source(&rig.context, "kernel void idle(void) {}", "");
    for (aspect, error) in [
        (Aspect::OnlineCompiler, source.err()),
        (
            Aspect::Spirv,
            KernelBundle::from_spirv(&rig.context, &[], "").err(),
        ),
        (
            Aspect::NativeKernels,
            nothing.and_then(|event| event.wait()).err(),
        ),
    ] {
        let lacking = error.is_some_and(|it| matches!(it.kind(), Unsupported | RuntimeMissing));
        assert_eq!(lacking, !rig.device.has(aspect), "{aspect}");
    }
    Ok(())
}

fn source_as_editors_save_it(rig: &Rig) -> Outcome {
    rig.need(Aspect::OnlineCompiler)?;
    let source = SOURCE.replace("* 3", "* FACTOR").replace('\n', "\r\n");
    let source = format!("\u{feff}  #  include \"primula/collectives.cl\" // sums\r\n{source}");
    works(
        rig,
        &KernelBundle::from_source(&rig.context, &source, "-DFACTOR=3")?,
    )
}

fn bad_source(rig: &Rig) -> Outcome {
    rig.need(Aspect::OnlineCompiler)?;
    let build = |source, options| KernelBundle::from_source(&rig.context, source, options);
    let broken = "#include <primula/collectives.cl>\n\nkernel void f(void) { undeclared = 1; }";
    refused(build(broken, ""), Build, &["undeclared", ":3:"]);
    refused(build(SOURCE, "-no-such-option"), Build, &[]);
    refused(build(SOURCE, "-D\0"), InvalidArgument, &["zero byte"]);
    // A driver that finds a program in its cache may give no log.
    let now = std::time::SystemTime::now();
    let fresh = format!("#warning take care\n{SOURCE}// {now:?}");
    let warned = build(&fresh, "")?;
    assert!(
        warned.build_log().contains("take care"),
        "{}",
        warned.build_log()
    );
    Ok(())
}

fn bad_spirv(rig: &Rig) -> Outcome {
    rig.need(Aspect::Spirv)?;
    let module = spirv("kernels");
    for bad in [
        SOURCE.as_bytes(),
        &module[..20],
        &module[..module.len() - 4],
        &module[..333],
    ] {
        refused(
            KernelBundle::from_spirv(&rig.context, bad, ""),
            Build,
            &["SPIR-V"],
        );
    }
    Ok(())
}

fn bad_binaries(rig: &Rig) -> Outcome {
    rig.need_driver()?;
    let binary = rig.bundle()?.binary()?;
    let mut damaged = binary.clone();
    damaged[binary.len() / 2] ^= 1;
    for bad in [
        &[],
        SOURCE.as_bytes(),
        &binary[..9],
        &binary[..binary.len() / 2],
        &damaged,
    ] {
        refused(
            KernelBundle::from_binary(&rig.context, bad, ""),
            Build,
            &["binary"],
        );
    }
    Ok(())
}

/// No kernel here has been launched.
fn kernel_queries(rig: &Rig) -> Outcome {
    rig.need_driver()?;
    let (fixed, free) = (rig.kernel("fixed")?, rig.kernel("places")?);
    assert_eq!(fixed.info().required_work_group_size, Some([8, 4, 1]));
    // A known fault of PoCL 6, which is also behind the Level Zero test driver: it reports none.
    let device = rig.device.info();
    let is_pocl6 = device.version.contains("PoCL") && device.driver_version.starts_with("6.");
    let reports = !is_pocl6 && device.name != "Level Zero test driver";
    assert_eq!(
        fixed.info().local_memory >= 128,
        reports,
        "{:?}",
        fixed.info()
    );
    let info = free.info();
    assert_eq!((free.name(), info.argument_count), ("places", 1));
    assert_eq!(info.required_work_group_size, None);
    assert!((1..=rig.device.info().max_work_group_size).contains(&info.max_work_group_size));
    assert!(info.preferred_work_group_multiple >= 1 && info.max_sub_group_size > 1);
    for local in [&[1][..], &[64], &[16, 4], &[8, 4, 2]] {
        let (size, count) = (free.sub_group_size(local)?, free.sub_group_count(local)?);
        assert!((1..=info.max_sub_group_size).contains(&size), "{local:?}");
        // Sub-groups fill the work-group, or each of its rows.
        let items: usize = local.iter().product();
        let by_rows = local[0].div_ceil(size) * (items / local[0]);
        assert!(
            [items.div_ceil(size), by_rows].contains(&count),
            "{local:?}"
        );
    }
    for local in [&[][..], &[0], &[1, 1, 1, 1], &[usize::MAX, 2]] {
        refused(free.sub_group_size(local), InvalidArgument, &[]);
    }
    Ok(())
}

fn an_undefined_function(rig: &Rig) -> Outcome {
    rig.need_driver()?;
    let built = rig.build("undefined", include_str!("undefined.cl"));
    refused(built, Build, &[]);
    Ok(())
}
