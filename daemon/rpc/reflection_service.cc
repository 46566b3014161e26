#include "daemon/rpc/reflection_service.h"

#include <set>

#include "google/protobuf/descriptor.pb.h"
#include "grpc/reflection/v1/reflection.pb.h"
#include "grpc/reflection/v1alpha/reflection.pb.h"

namespace ibfab::rpc {
namespace {

using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;

// Adds `file` and then all that it imports.
void AddFile(const FileDescriptor& file, std::set<const FileDescriptor*>& added,
             google::protobuf::RepeatedPtrField<std::string>& out) {
  if (!added.insert(&file).second) return;
  google::protobuf::FileDescriptorProto description;
  file.CopyTo(&description);
  out.Add(description.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) AddFile(*file.dependency(i), added, out);
}

template <typename Request, typename Response>
class Reflection : public Job {
 public:
  using Call = rpc::Call<Request, Response>;

  Reflection(Call call, const Router& router) : call_(call), router_(router) {}

  void OnRequest() override {
    const DescriptorPool& pool = *DescriptorPool::generated_pool();
    const Request& request = call_.request();
    Response& response = call_.response();
    response.set_valid_host(request.host());
    *response.mutable_original_request() = request;
    switch (request.message_request_case()) {
      case Request::kListServices:
        for (const auto& [name, follows_sa] : router_.services()) {
          response.mutable_list_services_response()->add_service()->set_name(name);
        }
        break;
      case Request::kFileByFilename:
        Describe(pool.FindFileByName(request.file_by_filename()));
        break;
      case Request::kFileContainingSymbol:
        Describe(pool.FindFileContainingSymbol(request.file_containing_symbol()));
        break;
      case Request::kAllExtensionNumbersOfType:  // The API has no extensions.
        response.mutable_all_extension_numbers_response()->set_base_type_name(
            request.all_extension_numbers_of_type());
        break;
      default:
        Describe(nullptr);
    }
    call_.Write();
  }

 private:
  void Describe(const FileDescriptor* file) {
    Response& response = call_.response();
    if (file == nullptr) {
      response.mutable_error_response()->set_error_code(
          static_cast<int>(absl::StatusCode::kNotFound));
      response.mutable_error_response()->set_error_message("not found");
      return;
    }
    std::set<const FileDescriptor*> added;
    AddFile(*file, added,
            *response.mutable_file_descriptor_response()->mutable_file_descriptor_proto());
  }

  const Call call_;
  const Router& router_;
};

}  // namespace

void AddReflectionService(Router& router) {
  namespace current = grpc::reflection::v1;
  namespace alpha = grpc::reflection::v1alpha;
  router.AddJob<Reflection<current::ServerReflectionRequest, current::ServerReflectionResponse>>(
      std::cref(router));
  router.AddJob<Reflection<alpha::ServerReflectionRequest, alpha::ServerReflectionResponse>>(
      std::cref(router));
}

}  // namespace ibfab::rpc
