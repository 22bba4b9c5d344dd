# shellcheck shell=bash
# The NVIDIA path compiles for Ampere and Hopper with the driver's own compiler, and stays in registers.

need_apt python3 python3-pip debian-archive-keyring
tools=$CACHE/nvidia-compilers
if [ ! -d "$tools" ]; then
    mkdir -p "$WORK/apt/lists/partial"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) bookworm non-free" >"$WORK/apt/sources.list"
    apt=(apt-get -qq "-oDir::Etc::SourceList=$WORK/apt/sources.list" -oDir::Etc::SourceParts=/dev/null
        "-oDir::State::Lists=$WORK/apt/lists" "-oDir::Cache=$WORK/apt" "-oAPT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    (cd "$WORK/apt" && "${apt[@]}" download libnvidia-nvvm4)
    dpkg -x "$WORK"/apt/*.deb "$WORK/tools"
    python3 -m pip install --quiet --no-deps --target "$WORK/tools" 'nvidia-cuda-nvcc==13.0.*'
    mv "$WORK/tools" "$tools"
fi

mkdir "$WORK/sources"
PRIMULA_TEST_SOURCES=$WORK/sources only nvidia::tests primula_cargo test --lib --
tests/gpu/compile_for_nvidia.py "$tools"/usr/lib/*/nvidia/current/libnvidia-nvvm.so.4 \
    "$tools/nvidia/cu13/bin/ptxas" "$WORK"/sources/*.cl
