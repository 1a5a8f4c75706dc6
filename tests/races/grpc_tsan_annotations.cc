// Debian's gRPC is not instrumented, so ThreadSanitizer cannot observe its synchronization. These
// functions interpose on gRPC's synchronization points and annotate their happens-before edges.

#include <dlfcn.h>

#include "absl/status/status.h"
#include "grpc/grpc.h"
#include "grpc/support/sync.h"
#include "grpcpp/support/server_callback.h"

namespace {

// Returns the library function with the same symbol name as `kInterposer`.
template <auto kInterposer>
auto FindOriginalFunction() {
  static const auto kOriginal = [] {
    Dl_info symbol_info;
    dladdr(reinterpret_cast<void*>(kInterposer), &symbol_info);
    return reinterpret_cast<decltype(kInterposer)>(dlsym(RTLD_NEXT, symbol_info.dli_sname));
  }();
  return kOriginal;
}

}  // namespace

// NOLINTBEGIN(*-identifier*,misc-use-internal-linkage,performance-*): the libraries declare these.
extern "C" void __tsan_acquire(void* address);
extern "C" void __tsan_release(void* address);
struct grpc_cq_completion;

// Internal to gRPC 1.51: enqueues an event on a completion queue.
void grpc_cq_end_op(grpc_completion_queue* cq, void* tag, absl::Status error,
                    void (*done)(void*, grpc_cq_completion*), void* done_arg,
                    grpc_cq_completion* storage, bool internal) {
  __tsan_release(tag);
  FindOriginalFunction<grpc_cq_end_op>()(cq, tag, std::move(error), done, done_arg, storage,
                                         internal);
}

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  __tsan_release(tag);
  return FindOriginalFunction<grpc_call_start_batch>()(call, ops, nops, tag, reserved);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  const grpc_event event =
      FindOriginalFunction<grpc_completion_queue_next>()(cq, deadline, reserved);
  if (event.type == GRPC_OP_COMPLETE) __tsan_acquire(event.tag);
  return event;
}

grpc_event grpc_completion_queue_pluck(grpc_completion_queue* cq, void* tag, gpr_timespec deadline,
                                       void* reserved) {
  const grpc_event event =
      FindOriginalFunction<grpc_completion_queue_pluck>()(cq, tag, deadline, reserved);
  __tsan_acquire(tag);
  return event;
}

// ServerCallbackCall::ScheduleOnDone. The library itself drops a cancelled call's last reference.
void ScheduleOnDone(grpc::internal::ServerCallbackCall* call,
                    bool run_inline) asm("_ZN4grpc8internal18ServerCallbackCall14ScheduleOnDoneEb");
void ScheduleOnDone(grpc::internal::ServerCallbackCall* call, bool run_inline) {
  __tsan_acquire(&call->callbacks_outstanding_);
  FindOriginalFunction<ScheduleOnDone>()(call, run_inline);
}

// Abseil's Mutex::Lock and Unlock, which implement all of gRPC's locks.
void Lock(void* mutex) asm("_ZN4absl7debian35Mutex4LockEv");
void Lock(void* mutex) {
  FindOriginalFunction<Lock>()(mutex);
  __tsan_acquire(mutex);
}

void Unlock(void* mutex) asm("_ZN4absl7debian35Mutex6UnlockEv");
void Unlock(void* mutex) {
  __tsan_release(mutex);
  FindOriginalFunction<Unlock>()(mutex);
}

int gpr_cv_wait(gpr_cv* cv, gpr_mu* mu, gpr_timespec abs_deadline) {
  __tsan_release(mu);
  const int timed_out = FindOriginalFunction<gpr_cv_wait>()(cv, mu, abs_deadline);
  __tsan_acquire(mu);
  return timed_out;
}
// NOLINTEND(*-identifier*,misc-use-internal-linkage,performance-*)
