// Modules and kernels, over OpenCL's programs.

#include <map>
#include <utility>

#include "driver.h"

// A native binary is this, and then the SPIR-V.
static const std::string BINARY_MARK = "testzebin\n\n\n";

enum class Parameter { Value, Pointer, Local };

struct Signature {
    std::vector<Parameter> parameters;
    uint32_t sub_group_size = 0;
};

struct Log : Object {
    Log() : Object(nullptr) {}
    std::string text;
};

struct Module : Object {
    using Object::Object;
    ~Module() override { clReleaseProgram(program); }
    cl_program program;
    std::string spirv;
    std::map<std::string, Signature> kernels;
    bool reaches_past_4_gib = true;
    // Why it does not link.
    std::string unresolved;
};

struct Argument {
    size_t size = 0;
    // Empty for local memory.
    std::string bytes;
};

struct Kernel : Object {
    using Object::Object;
    ~Kernel() override { clReleaseKernel(kernel); }
    cl_kernel kernel;
    const Signature *signature;
    std::vector<Argument> arguments;
    size_t group[3] = {}, required[3] = {};
    cl_ulong local_memory = 0;
};

// Level Zero passes pointers as values, so only the module says which arguments are which.
static std::map<std::string, Signature> read_signatures(const std::string &spirv) {
    enum { ENTRY_POINT = 15, EXECUTION_MODE = 16, TYPE_POINTER = 32, FUNCTION = 54, PARAMETER = 55 };
    enum { SUB_GROUP_SIZE_MODE = 35, WORKGROUP_STORAGE = 4, FUNCTION_STORAGE = 7 };
    std::map<uint32_t, std::string> names;
    std::map<uint32_t, Parameter> types;
    std::map<uint32_t, Signature> functions;
    const uint32_t *word = (const uint32_t *)spirv.data(), *end = word + spirv.size() / 4;
    if (spirv.size() < 20 || word[0] != 0x07230203)
        return {};
    uint32_t function = 0;
    for (word += 5; word < end; word += *word >> 16) {
        if (*word >> 16 == 0 || word + (*word >> 16) > end)
            return {};
        uint32_t code = *word & 0xffff;
        if (code == ENTRY_POINT)
            names[word[2]] = (const char *)&word[3];
        else if (code == EXECUTION_MODE && word[2] == SUB_GROUP_SIZE_MODE)
            functions[word[1]].sub_group_size = word[3];
        else if (code == TYPE_POINTER && word[2] != FUNCTION_STORAGE)
            types[word[1]] = word[2] == WORKGROUP_STORAGE ? Parameter::Local : Parameter::Pointer;
        else if (code == FUNCTION)
            function = word[2];
        else if (code == PARAMETER)
            functions[function].parameters.push_back(types[word[1]]);
    }
    std::map<std::string, Signature> kernels;
    for (auto &[id, name] : names)
        kernels[name] = functions[id];
    return kernels;
}

static ze_result_t give_bytes(const std::string &bytes, size_t *size, void *out) {
    if (out)
        memcpy(out, bytes.data(), std::min(*size, bytes.size()));
    *size = bytes.size();
    return OK;
}

static ze_result_t module_create(ze_context_handle_t context, ze_device_handle_t device,
                                 const ze_module_desc_t *desc, ze_module_handle_t *out,
                                 ze_module_build_log_handle_t *log_out) {
    LOCKED;
    TAGGED(desc, MODULE_DESC);
    REQUIRE(is_device(device), "the device must be this driver's");
    std::string unwanted, spirv((const char *)desc->pInputModule, desc->inputSize);
    Log *log = log_out ? new Log : nullptr;
    std::string &text = log ? log->text : unwanted;
    if (log)
        give(log_out, log);
    if (desc->format == ZE_MODULE_FORMAT_NATIVE) {
        if (spirv.rfind(BINARY_MARK, 0) != 0)
            return ZE_RESULT_ERROR_INVALID_NATIVE_BINARY;
        spirv.erase(0, BINARY_MARK.size());
    }
    auto kernels = read_signatures(spirv);
    cl_program program =
        kernels.empty() ? nullptr : clCreateProgramWithIL(opencl.context, spirv.data(), spirv.size(), nullptr);
    if (!program) {
        text = "the module is not valid SPIR-V";
        return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    }
    cl_int built = clBuildProgram(program, 0, nullptr, "", nullptr, nullptr);
    size_t size = 0;
    clGetProgramBuildInfo(program, opencl.device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
    text.resize(size);
    clGetProgramBuildInfo(program, opencl.device, CL_PROGRAM_BUILD_LOG, size, text.data(), nullptr);
    if (built != CL_SUCCESS && !imitation.is_lazy()) {
        clReleaseProgram(program);
        return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    }
    auto *module = new Module(FIND(Context, context));
    module->program = program;
    module->spirv = spirv;
    module->kernels = kernels;
    if (built != CL_SUCCESS)
        module->unresolved = "unresolved symbols: " + std::exchange(text, "");
    if (imitation.is_stateful)
        module->reaches_past_4_gib = strstr(desc->pBuildFlags ?: "", "-ze-opt-greater-than-4GB-buffer-required");
    return give(out, module);
}

static ze_result_t module_destroy(ze_module_handle_t module) {
    ALONE(module);
    return destroy(__func__, FIND(Module, module));
}

static ze_result_t module_get_properties(ze_module_handle_t module, ze_module_properties_t *out) {
    LOCKED;
    TAGGED(out, MODULE_PROPERTIES);
    out->flags = FIND(Module, module)->unresolved.empty() ? 0 : ZE_MODULE_PROPERTY_FLAG_IMPORTS;
    return OK;
}

static ze_result_t module_link(uint32_t count, ze_module_handle_t *modules, ze_module_build_log_handle_t *log_out) {
    LOCKED;
    REQUIRE(count == 1 && log_out, "this driver links one module, with a log");
    Log *log = new Log;
    give(log_out, log);
    log->text = FIND(Module, modules[0])->unresolved;
    return log->text.empty() ? OK : ZE_RESULT_ERROR_MODULE_LINK_FAILURE;
}

static ze_result_t module_get_binary(ze_module_handle_t module, size_t *size, uint8_t *out) {
    LOCKED;
    return give_bytes(BINARY_MARK + FIND(Module, module)->spirv, size, out);
}

static ze_result_t module_get_names(ze_module_handle_t module, uint32_t *count, const char **out) {
    LOCKED;
    auto &kernels = FIND(Module, module)->kernels;
    return give_list(count, out, kernels.size(), [&](auto &name, auto index) {
        name = std::next(kernels.begin(), index)->first.c_str();
    });
}

static ze_result_t log_destroy(ze_module_build_log_handle_t log) {
    ALONE(log);
    return destroy(__func__, FIND(Log, log));
}

static ze_result_t log_get_string(ze_module_build_log_handle_t log, size_t *size, char *out) {
    LOCKED;
    return give_bytes(FIND(Log, log)->text + '\0', size, out);
}

static ze_result_t kernel_create(ze_module_handle_t handle, const ze_kernel_desc_t *desc,
                                 ze_kernel_handle_t *out) {
    LOCKED;
    TAGGED(desc, KERNEL_DESC);
    Module *module = FIND(Module, handle);
    cl_kernel made = clCreateKernel(module->program, desc->pKernelName, nullptr);
    if (!made)
        return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    auto *kernel = new Kernel(module);
    kernel->kernel = made;
    kernel->signature = &module->kernels[desc->pKernelName];
    kernel->arguments.resize(kernel->signature->parameters.size());
    clGetKernelWorkGroupInfo(made, opencl.device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                             sizeof kernel->required, kernel->required, nullptr);
    clGetKernelWorkGroupInfo(made, opencl.device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof(cl_ulong),
                             &kernel->local_memory, nullptr);
    return give(out, kernel);
}

static ze_result_t kernel_destroy(ze_kernel_handle_t kernel) {
    ALONE(kernel);
    return destroy(__func__, FIND(Kernel, kernel));
}

static ze_result_t kernel_get_properties(ze_kernel_handle_t handle, ze_kernel_properties_t *out) {
    LOCKED;
    TAGGED(out, KERNEL_PROPERTIES);
    Kernel *kernel = FIND(Kernel, handle);
    *out = {out->stype, out->pNext, (uint32_t)kernel->arguments.size(), (uint32_t)kernel->required[0],
            (uint32_t)kernel->required[1], (uint32_t)kernel->required[2]};
    // Unless the kernel names a size, PoCL's sub-groups are the rows of the work-group.
    out->requiredSubgroupSize = kernel->signature->sub_group_size;
    out->maxSubgroupSize = out->requiredSubgroupSize ? out->requiredSubgroupSize : MAX_GROUP_SIZE;
    out->maxNumSubgroups = MAX_GROUP_SIZE / out->maxSubgroupSize;
    out->localMemSize = kernel->local_memory;
    return OK;
}

static ze_result_t kernel_set_indirect_access(ze_kernel_handle_t kernel, ze_kernel_indirect_access_flags_t) {
    ALONE(kernel);
    FIND(Kernel, kernel);
    return OK;
}

static ze_result_t kernel_set_group_size(ze_kernel_handle_t handle, uint32_t x, uint32_t y, uint32_t z) {
    ALONE(handle);
    Kernel *kernel = FIND(Kernel, handle);
    size_t group[3] = {x, y, z};
    double size = (double)x * y * z;
    if (size < 1 || size > MAX_GROUP_SIZE || (kernel->required[0] && memcmp(group, kernel->required, sizeof group)))
        return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
    memcpy(kernel->group, group, sizeof group);
    return OK;
}

static ze_result_t kernel_suggest_group_size(ze_kernel_handle_t, uint32_t x, uint32_t y, uint32_t z,
                                             uint32_t *out_x, uint32_t *out_y, uint32_t *out_z) {
    REQUIRE(x && y && z, "the global size must not be zero");
    // Powers of two only, as PoCL compiles a kernel anew for each size.
    *out_x = std::min(x & -x, 64u);
    *out_y = *out_z = 1;
    return OK;
}

static ze_result_t kernel_set_argument(ze_kernel_handle_t handle, uint32_t index, size_t size,
                                       const void *value) {
    ALONE(handle);
    Kernel *kernel = FIND(Kernel, handle);
    if (index >= kernel->arguments.size())
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
    Parameter kind = kernel->signature->parameters[index];
    bool fits = kind == Parameter::Pointer ? size == sizeof(void *)
                : kind == Parameter::Local ? size > 0 && !value
                                           : value && clSetKernelArg(kernel->kernel, index, size, value) == CL_SUCCESS;
    if (!fits)
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    std::string null(kind == Parameter::Pointer ? size : 0, '\0');
    kernel->arguments[index] = {size, value ? std::string((const char *)value, size) : null};
    return OK;
}

static void *pointer_in(const Argument &argument) {
    void *pointer;
    memcpy(&pointer, argument.bytes.data(), sizeof pointer);
    return pointer;
}

static void launch(Kernel *kernel, const std::vector<Argument> &arguments, const size_t *global,
                   const size_t *local) {
    for (cl_uint index = 0; index < arguments.size(); index++) {
        const Argument &argument = arguments[index];
        Parameter kind = kernel->signature->parameters[index];
        const void *value = kind == Parameter::Value ? argument.bytes.data() : nullptr;
        cl_int set = kind == Parameter::Pointer && pointer_in(argument)
                         ? clSetKernelArgSVMPointer(kernel->kernel, index, pointer_in(argument))
                         : clSetKernelArg(kernel->kernel, index, argument.size, value);
        REQUIRE(set == CL_SUCCESS, "OpenCL must take the argument");
    }
    cl_int status =
        clEnqueueNDRangeKernel(opencl.queue, kernel->kernel, 3, nullptr, global, local, 0, nullptr, nullptr);
    REQUIRE(status == CL_SUCCESS && clFinish(opencl.queue) == CL_SUCCESS, "OpenCL must run the kernel");
}

std::function<void()> snapshot_launch(ze_kernel_handle_t handle, ze_group_count_t groups,
                                      std::vector<Object *> &used) {
    Kernel *kernel = FIND(Kernel, handle);
    used.push_back(kernel);
    size_t local_memory = kernel->local_memory;
    for (size_t index = 0; index < kernel->arguments.size(); index++) {
        const Argument &argument = kernel->arguments[index];
        Parameter kind = kernel->signature->parameters[index];
        REQUIRE(argument.size, "every argument must be set");
        if (kind == Parameter::Local)
            local_memory += argument.size;
        if (kind == Parameter::Pointer && pointer_in(argument)) {
            used.push_back(allocation_at(pointer_in(argument)));
            REQUIRE(used.back(), "a kernel's pointers must be allocations");
            REQUIRE(((Allocation *)used.back())->size >> 32 == 0 || ((Module *)kernel->parent)->reaches_past_4_gib,
                    "a kernel for an allocation over 4 GiB must be built with the option for that");
        }
    }
    REQUIRE(local_memory <= LOCAL_MEMORY, "local memory must fit maxSharedLocalMemory");
    REQUIRE(kernel->group[0], "the group size must be set");
    std::vector<size_t> local(kernel->group, kernel->group + 3),
        global = {groups.groupCountX, groups.groupCountY, groups.groupCountZ};
    for (int axis = 0; axis < 3; axis++) {
        REQUIRE(global[axis] && global[axis] <= MAX_GROUP_COUNT, "a group count must be from 1 to maxGroupCount");
        global[axis] *= local[axis];
    }
    return [=, arguments = kernel->arguments] { launch(kernel, arguments, global.data(), local.data()); };
}

TABLE(Module, module) {
    table.pfnCreate = module_create;
    table.pfnDestroy = module_destroy;
    table.pfnGetProperties = module_get_properties;
    table.pfnDynamicLink = module_link;
    table.pfnGetNativeBinary = module_get_binary;
    table.pfnGetKernelNames = module_get_names;
}

TABLE(ModuleBuildLog, module_build_log) {
    table.pfnDestroy = log_destroy;
    table.pfnGetString = log_get_string;
}

TABLE(Kernel, kernel) {
    table.pfnCreate = kernel_create;
    table.pfnDestroy = kernel_destroy;
    table.pfnGetProperties = kernel_get_properties;
    table.pfnSetIndirectAccess = kernel_set_indirect_access;
    table.pfnSetGroupSize = kernel_set_group_size;
    table.pfnSuggestGroupSize = kernel_suggest_group_size;
    table.pfnSetArgumentValue = kernel_set_argument;
}
