// primula for C++20: primula.h with handles that release themselves, exceptions and std::span.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
// The rules of primula.h hold. For a function that is not wrapped here, get() lends the C handle,
// check() throws the failure, and each class can adopt a handle.

#ifndef PRIMULA_HPP
#define PRIMULA_HPP

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <primula.h>

namespace primula {

/// A call that failed. Nothing was submitted, and the queue stays usable.
class Error : public std::runtime_error {
public:
    Error(prim_status status, const std::string &message) : std::runtime_error(message), status_(status) {}
    prim_status status() const noexcept { return status_; }

private:
    prim_status status_;
};

inline void check(prim_status status) {
    if (status != PRIM_SUCCESS)
        throw Error(status, prim_last_error());
}

/// A parameter that takes a span, a container or a list in braces.
template <class T> struct List : std::span<const T> {
    using std::span<const T>::span;
    List(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};

namespace detail {

/// Calls a function whose last parameter receives a result.
template <class Result, class Function, class... Arguments>
Result result(Function function, Arguments... arguments) {
    Result value{};
    check(function(arguments..., &value));
    return value;
}

/// Calls a function that lists.
template <class Item, class Function, class... Arguments>
std::vector<Item> listed(Function function, Arguments... arguments) {
    std::vector<Item> items(result<std::size_t>(function, arguments..., std::size_t{0}, nullptr));
    result<std::size_t>(function, arguments..., items.size(), items.data());
    return items;
}

/// Copies share one C handle, which the last of them releases.
template <class T, void (*release)(T *)> class Handle {
public:
    explicit Handle(T *adopted) : handle_(adopted, release) {}
    T *get() const noexcept { return handle_.get(); }

private:
    std::shared_ptr<T> handle_;
};

template <class Range>
concept Elements = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                   std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>;

inline void require_bytes(const std::string &what, std::size_t has, std::size_t needs) {
    if (has < needs)
        throw Error(PRIM_ERROR_INVALID_ARGUMENT,
                    what + " has " + std::to_string(has) + " bytes, but needs " + std::to_string(needs));
}

} // namespace detail

/// It lasts as long as the process.
class Device {
public:
    explicit Device(const prim_device *device) : device_(device) {}
    explicit Device(prim_selector selector = PRIM_SELECT_DEFAULT)
        : device_(detail::result<const prim_device *>(prim_device_select, selector)) {}

    static std::vector<Device> all() {
        auto devices = detail::listed<const prim_device *>(prim_device_list);
        return std::vector<Device>(devices.begin(), devices.end());
    }

    prim_device_type type() const { return detail::result<prim_device_type>(prim_device_get_type, device_); }
    std::string info(prim_device_text key) const {
        return detail::result<const char *>(prim_device_get_text, device_, key);
    }
    std::uint64_t info(prim_device_number key) const {
        return detail::result<std::uint64_t>(prim_device_get_number, device_, key);
    }
    bool has(prim_aspect aspect) const { return detail::result<bool>(prim_device_has, device_, aspect); }
    const prim_device *get() const noexcept { return device_; }
    bool operator==(const Device &) const = default;

private:
    const prim_device *device_;
};

/// A submitted command.
struct Event : detail::Handle<prim_event, prim_event_release> {
    using Handle::Handle;
    void wait() const { check(prim_event_wait(get())); }
    bool is_complete() const { return detail::result<bool>(prim_event_is_complete, get()); }
};

namespace detail {

template <class Function, class... Arguments>
Event submit(List<Event> after, Function function, Arguments... arguments) {
    std::vector<prim_event *> events;
    for (const Event &event : after)
        events.push_back(event.get());
    return Event(result<prim_event *>(function, arguments..., events.size(), events.data()));
}

} // namespace detail

struct Kernel : detail::Handle<prim_kernel, prim_kernel_release> {
    using Handle::Handle;
};

/// Commands return without waiting. Plain host memory must last until they are done.
struct Queue : detail::Handle<prim_queue, prim_queue_release> {
    using Handle::Handle;
    /// `flags` are prim_queue_flag values.
    explicit Queue(Device device = Device(), std::uint32_t flags = 0)
        : Handle(detail::result<prim_queue *>(prim_queue_create, device.get(), flags)) {}

    Device device() const { return Device(detail::result<const prim_device *>(prim_queue_device, get())); }
    void wait() const { check(prim_queue_wait(get())); }
    Event barrier(List<Event> after = {}) const { return detail::submit(after, prim_queue_barrier, get()); }

    /// Copies all of `from` to the start of `to`.
    template <detail::Elements To, detail::Elements From>
    Event copy(To &&to, const From &from, List<Event> after = {}) const {
        std::span<std::ranges::range_value_t<From>> room(to);
        std::size_t bytes = std::span(from).size_bytes();
        detail::require_bytes("the destination", room.size_bytes(), bytes);
        return detail::submit(after, prim_queue_copy, get(), room.data(), std::ranges::data(from), bytes);
    }

    template <detail::Elements To>
    Event fill(To &&to, const std::ranges::range_value_t<To> &value, List<Event> after = {}) const {
        std::span room(to);
        return detail::submit(after, prim_queue_fill, get(), room.data(), &value, sizeof value, room.size_bytes());
    }

    /// Copies to the host, and waits for that.
    template <detail::Elements From> auto download(const From &from, List<Event> after = {}) const {
        std::vector<std::ranges::range_value_t<From>> elements(std::ranges::size(from));
        copy(elements, from, after).wait();
        return elements;
    }

    /// An empty `local` leaves the work-group's shape to the driver.
    Event launch(const Kernel &kernel, List<std::size_t> global, List<std::size_t> local,
                 List<prim_kernel_arg> arguments, List<Event> after = {}) const {
        if (!local.empty() && local.size() != global.size())
            throw Error(PRIM_ERROR_INVALID_ARGUMENT, "`local` must have as many dimensions as `global`");
        return detail::submit(after, prim_queue_launch, get(), kernel.get(), global.size(), global.data(),
                              local.empty() ? nullptr : local.data(), arguments.size(), arguments.data());
    }
};

/// Kernels built for the context of a queue.
struct Bundle : detail::Handle<prim_bundle, prim_bundle_release> {
    using Handle::Handle;

    static Bundle from_source(const Queue &queue, const std::string &source, const std::string &options = "") {
        return Bundle(detail::result<prim_bundle *>(prim_bundle_from_source, context(queue).get(), source.c_str(),
                                                    options.c_str()));
    }
    static Bundle from_spirv(const Queue &queue, std::span<const std::uint32_t> words) {
        return Bundle(detail::result<prim_bundle *>(prim_bundle_from_spirv, context(queue).get(), words.data(),
                                                    words.size_bytes(), nullptr));
    }
    Kernel kernel(const std::string &name) const {
        return Kernel(detail::result<prim_kernel *>(prim_bundle_kernel, get(), name.c_str()));
    }

private:
    using Context = detail::Handle<prim_context, prim_context_release>;
    static Context context(const Queue &queue) {
        return Context(detail::result<prim_context *>(prim_queue_context, queue.get()));
    }
};

/// An allocation, which is freed once its commands are done. It converts to a std::span, of
/// which the host may touch the elements unless the kind is PRIM_MEMORY_DEVICE.
template <class T> class Memory {
    static_assert(std::is_trivially_copyable_v<T>);

public:
    /// The contents are unspecified.
    Memory(const Queue &queue, std::size_t count, prim_memory_kind kind = PRIM_MEMORY_DEVICE) : count_(count) {
        if (count > SIZE_MAX / sizeof(T))
            throw Error(PRIM_ERROR_OUT_OF_MEMORY, std::to_string(count) + " elements do not fit the address space");
        start_.reset(static_cast<T *>(detail::result<void *>(prim_malloc, queue.get(), kind, count * sizeof(T))));
    }
    /// Waits for the copy.
    Memory(const Queue &queue, List<T> elements, prim_memory_kind kind = PRIM_MEMORY_DEVICE)
        : Memory(queue, elements.size(), kind) {
        queue.copy(*this, elements).wait();
    }
    /// Without this, one number in braces would be a count.
    Memory(const Queue &queue, std::initializer_list<T> elements, prim_memory_kind kind = PRIM_MEMORY_DEVICE)
        : Memory(queue, List<T>(elements), kind) {}

    T *data() const noexcept { return start_.get(); }
    std::size_t size() const noexcept { return start_ ? count_ : 0; }
    T *begin() const noexcept { return data(); }
    T *end() const noexcept { return data() + size(); }

private:
    struct Free {
        void operator()(T *start) const noexcept { prim_free(start); }
    };
    std::unique_ptr<T, Free> start_;
    std::size_t count_;
};

/// The type, shape and strides of a tensor.
struct Tensor : detail::Handle<prim_tensor, prim_tensor_release> {
    using Handle::Handle;
    /// Such as "bf16:8x3x32x32:acdb".
    explicit Tensor(const std::string &description)
        : Handle(detail::result<prim_tensor *>(prim_tensor_parse, description.c_str())) {}
    /// Row-major.
    Tensor(prim_data_type type, List<std::size_t> dims)
        : Handle(detail::result<prim_tensor *>(prim_tensor_create, type, dims.size(), dims.data(), nullptr)) {}

    std::vector<std::size_t> dims() const { return detail::listed<std::size_t>(prim_tensor_dims, get()); }
    std::size_t bytes() const { return detail::result<std::size_t>(prim_tensor_bytes, get()); }
};

/// The description of an operation.
struct Op : detail::Handle<prim_op, prim_op_release> {
    using Handle::Handle;
    /// Reads a problem string. Its grammar is in /usr/share/doc/libprimula-common-dev.
    explicit Op(const std::string &problem) : Handle(detail::result<prim_op *>(prim_op_parse, problem.c_str())) {}

    std::string problem() const { return detail::result<const char *>(prim_op_problem, get()); }
    /// One of PRIM_ARG_*, such as a `dst` that was inferred.
    Tensor tensor(std::int32_t arg, List<prim_size> sizes = {}) const {
        return Tensor(detail::result<prim_tensor *>(prim_op_tensor, get(), arg, sizes.size(), sizes.data()));
    }
};

/// One of PRIM_ARG_* with its data. A span or container that is too short is refused; a bare
/// pointer is believed, which is quicker.
struct Operand {
    Operand(std::int32_t which, const void *start) : arg(which), data(start) {}
    template <detail::Elements Range>
    Operand(std::int32_t which, const Range &elements)
        : arg(which), data(std::ranges::data(elements)), bytes(std::span(elements).size_bytes()) {}

    std::int32_t arg;
    const void *data;
    std::size_t bytes = SIZE_MAX;
};

/// An operation prepared for the context of a queue. Threads may execute it at once.
class Primitive {
public:
    /// The constants are copied.
    Primitive(const Queue &queue, Op op, List<Operand> constants = {})
        : op_(std::move(op)), handle_(detail::result<prim_primitive *>(prim_primitive_create, queue.get(), op_.get(),
                                                                       constants.size(), bind(constants, {}).data())) {}

    /// `sizes` has one for each variable, as in {{'M', rows}}.
    Event execute(const Queue &queue, List<Operand> operands, List<prim_size> sizes = {},
                  List<Event> after = {}) const {
        return detail::submit(after, prim_primitive_execute_sized, queue.get(), get(), sizes.size(), sizes.data(),
                              operands.size(), bind(operands, sizes).data());
    }

    const Op &op() const noexcept { return op_; }
    std::string implementation() const { return detail::result<const char *>(prim_primitive_implementation, get()); }
    prim_primitive *get() const noexcept { return handle_.get(); }

private:
    friend class Recording;

    std::vector<prim_operand> bind(List<Operand> operands, List<prim_size> sizes) const {
        std::vector<prim_operand> bound;
        for (const Operand &operand : operands) {
            if (operand.bytes != SIZE_MAX)
                detail::require_bytes("the operand at index " + std::to_string(bound.size()), operand.bytes,
                                      op_.tensor(operand.arg, sizes).bytes());
            bound.push_back({operand.arg, operand.data});
        }
        return bound;
    }

    Op op_;
    detail::Handle<prim_primitive, prim_primitive_release> handle_;
};

/// Executions that are checked once, and then run as one command as often as wanted.
class Recording : public detail::Handle<prim_recording, prim_recording_release> {
public:
    using Handle::Handle;
    explicit Recording(const Queue &queue)
        : Handle(detail::result<prim_recording *>(prim_recording_create, queue.get())) {}

    void add(const Primitive &primitive, List<Operand> operands, List<prim_size> sizes = {}) {
        check(prim_recording_add(get(), primitive.get(), sizes.size(), sizes.data(), operands.size(),
                                 primitive.bind(operands, sizes).data()));
    }
    Event replay(const Queue &queue, List<Event> after = {}) const {
        return detail::submit(after, prim_recording_replay, queue.get(), get());
    }
};

} // namespace primula

#endif
