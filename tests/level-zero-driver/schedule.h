// Commands that have been submitted, and run as late as they may.

#pragma once

#include <list>

#include "driver.h"

struct Task;

struct Event : Object {
    using Object::Object;
    uint32_t index;
    bool signalled = false;
    // The submitted command that will signal it.
    std::shared_ptr<Task> source;
    uint64_t started = 0, ended = 0;
};

struct Command {
    std::function<void()> action;
    Event *signal = nullptr;
    std::vector<Event *> waits;
    // Everything that it refers to, its events too.
    std::vector<Object *> used;
    bool follows_all = false, blocks_later = false;
};

// A command queue, or the one inside an immediate list.
struct Engine {
    std::list<std::shared_ptr<Task>> pending;
    // The latest command that blocks those after it.
    std::weak_ptr<Task> gate;
    std::shared_ptr<Task> submit(Command command);
};

struct Task : Command {
    Engine *engine;
    std::list<std::shared_ptr<Task>>::iterator place;
    std::vector<std::weak_ptr<Task>> after;
    bool done = false;
    int polls = 0;
};

// Runs `task` and what it must follow, and nothing else. Without a timeout to wait in, it does so
// only after many polls, which lets a polling loop end.
ze_result_t await_task(std::unique_lock<std::mutex> &locked, std::shared_ptr<Task> task, uint64_t timeout);
