// How the module works without the interpreter lock.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <stdexcept>

namespace unspool::python {

class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // An interpreter that is exiting unwinds any daemon thread that asks for the lock. That would
      // abort the process here, as it does in pybind11's own guard.
      for (;;) pause();
    }
  }

 private:
  PyThreadState* state_;
};

template <class Work>
auto unlocked(Work work) {
  const Unlocked scope;
  return work();
}

// Sole use of an object. It is taken and given up under the interpreter lock.
class Claim {
 public:
  explicit Claim(bool& busy) : busy_(busy) {
    if (busy_) throw std::runtime_error("another thread is using it; give each thread its own");
    busy_ = true;
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() { busy_ = false; }

 private:
  bool& busy_;
};

}  // namespace unspool::python
