#pragma once

#include <array>
#include <cstddef>

#include "google/protobuf/arena.h"
#include "grpcpp/support/message_allocator.h"

namespace minrisk::bench {

// A request and its response on one arena, whose first block fits a typical single-row call.
template <typename Request, typename Response>
class ArenaMessageHolder final : public grpc::MessageHolder<Request, Response> {
 public:
  ArenaMessageHolder() { ResetArena(); }

  // Replaces both messages with empty ones.
  void ResetArena() {
    arena_.Reset();
    this->set_request(Request::default_instance().New(&arena_));
    this->set_response(Response::default_instance().New(&arena_));
  }

  void Release() override { delete this; }

 private:
  static constexpr size_t kFirstBlockBytes = 8192;

  alignas(std::max_align_t) std::array<char, kFirstBlockBytes> block_;
  google::protobuf::Arena arena_{block_.data(), block_.size()};
};

template <typename Request, typename Response>
class ArenaMessageAllocator final : public grpc::MessageAllocator<Request, Response> {
 public:
  ArenaMessageHolder<Request, Response>* AllocateMessages() override {
    return new ArenaMessageHolder<Request, Response>;
  }
};

}  // namespace minrisk::bench
