// The limit that gRPC sets: answers GetStatus on the given address with nothing, in the quickest
// way that gRPC has, which is a unary method on one completion queue.

#include <grpcpp/grpcpp.h>
#include <grpcpp/support/async_unary_call.h>

namespace {

struct Service : grpc::Service {
  Service() {
    AddMethod(new grpc::internal::RpcServiceMethod("/ibfab.v1.StatusService/GetStatus",
                                                   grpc::internal::RpcMethod::NORMAL_RPC, nullptr));
    MarkMethodRaw(0);
  }
  using grpc::Service::RequestAsyncUnary;
};

struct Call {
  grpc::ServerContext context;
  grpc::ByteBuffer request;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> writer{&context};
  bool answered = false;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // As in the daemon.
  Service service;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(argv[1], grpc::InsecureServerCredentials()).RegisterService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  const auto await_call = [&] {
    auto* call = new Call;
    service.RequestAsyncUnary(0, &call->context, &call->request, &call->writer, queue.get(),
                              queue.get(), call);
  };
  await_call();
  void* tag = nullptr;
  for (bool ok = false; queue->Next(&tag, &ok);) {
    auto* call = static_cast<Call*>(tag);
    if (std::exchange(call->answered, true)) {
      delete call;
      continue;
    }
    call->writer.Finish(call->request, grpc::Status::OK, call);
    await_call();
  }
}
