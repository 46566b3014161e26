// The libibverbs calls that ibacm makes at its start. They describe the lab's adapter mlx5_0. Its
// queue pairs carry nothing and it raises no events: ibacm resolves paths through umad.

#include <infiniband/umad.h>
#include <infiniband/verbs.h>
#include <sys/eventfd.h>
#include <unistd.h>

#undef ibv_query_port
#undef ibv_reg_mr

namespace {

ibv_device device = {.node_type = IBV_NODE_CA, .name = "mlx5_0"};

// The port as sysfs shows it now.
struct Port : umad_port_t {
  Port() : umad_port_t{} { umad_get_port(device.name, 1, this); }
  ~Port() { umad_release_port(this); }
};

template <typename T>
int Free(T* object) {
  delete object;
  return 0;
}

}  // namespace

extern "C" {

ibv_device** ibv_get_device_list(int* count) {
  static ibv_device* list[] = {&device, nullptr};
  if (count != nullptr) *count = 1;
  return list;
}
void ibv_free_device_list(ibv_device**) {}
__be64 ibv_get_device_guid(ibv_device*) { return Port().port_guid; }

ibv_context* ibv_open_device(ibv_device* opened) {
  auto* context = new ibv_context{.device = opened, .async_fd = eventfd(0, EFD_CLOEXEC)};
  context->ops.poll_cq = [](ibv_cq*, int, ibv_wc*) { return 0; };
  context->ops.req_notify_cq = [](ibv_cq*, int) { return 0; };
  context->ops.post_send = [](ibv_qp*, ibv_send_wr*, ibv_send_wr**) { return 0; };
  context->ops.post_recv = [](ibv_qp*, ibv_recv_wr*, ibv_recv_wr**) { return 0; };
  return context;
}
int ibv_close_device(ibv_context* context) {
  close(context->async_fd);
  return Free(context);
}

int ibv_query_device(ibv_context*, ibv_device_attr* attributes) {
  *attributes = {.phys_port_cnt = 1};
  return 0;
}

// The old structure is the start of the new one, whose caller has cleared the rest.
int ibv_query_port(ibv_context*, uint8_t, _compat_ibv_port_attr* compatible) {
  const Port port;
  auto* attributes = reinterpret_cast<ibv_port_attr*>(compatible);
  attributes->state = static_cast<ibv_port_state>(port.state);
  attributes->max_mtu = attributes->active_mtu = IBV_MTU_2048;
  attributes->gid_tbl_len = 1;
  attributes->pkey_tbl_len = port.pkeys_size;
  attributes->lid = port.base_lid;
  attributes->lmc = port.lmc;
  attributes->sm_lid = port.sm_lid;
  attributes->sm_sl = port.sm_sl;
  attributes->subnet_timeout = 18;
  attributes->active_width = 2;  // 4x
  attributes->active_speed = 4;  // QDR, the most that ibacm knows.
  attributes->link_layer = IBV_LINK_LAYER_INFINIBAND;
  return 0;
}

int ibv_query_gid(ibv_context*, uint8_t, int index, ibv_gid* gid) {
  const Port port;
  gid->global = {port.gid_prefix, port.port_guid};
  return index == 0 ? 0 : -1;
}

int ibv_query_pkey(ibv_context*, uint8_t, int index, __be16* pkey) {
  const Port port;
  if (static_cast<unsigned>(index) >= port.pkeys_size) return -1;
  *pkey = htobe16(port.pkeys[index]);
  return 0;
}

int ibv_get_pkey_index(ibv_context*, uint8_t, __be16 pkey) {
  const Port port;
  for (unsigned index = 0; index < port.pkeys_size; ++index) {
    if (port.pkeys[index] == be16toh(pkey)) return index;
  }
  return -1;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{context}; }
int ibv_dealloc_pd(ibv_pd* pd) { return Free(pd); }
ibv_mr* ibv_reg_mr(ibv_pd* pd, void* address, size_t size, int) {
  return new ibv_mr{pd->context, pd, address, size};
}
int ibv_dereg_mr(ibv_mr* mr) { return Free(mr); }
ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr*) { return new ibv_ah{pd->context, pd}; }
int ibv_destroy_ah(ibv_ah* ah) { return Free(ah); }

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return new ibv_comp_channel{context, -1};
}
int ibv_destroy_comp_channel(ibv_comp_channel* channel) { return Free(channel); }
ibv_cq* ibv_create_cq(ibv_context* context, int, void* owner, ibv_comp_channel* channel, int) {
  return new ibv_cq{context, channel, owner};
}
int ibv_destroy_cq(ibv_cq* cq) { return Free(cq); }
int ibv_get_cq_event(ibv_comp_channel*, ibv_cq**, void**) {
  while (true) pause();
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr*) {
  return new ibv_qp{.context = pd->context, .qp_num = 0x100};
}
int ibv_modify_qp(ibv_qp*, ibv_qp_attr*, int) { return 0; }
int ibv_destroy_qp(ibv_qp* qp) { return Free(qp); }
int ibv_attach_mcast(ibv_qp*, const ibv_gid*, uint16_t) { return 0; }
int ibv_detach_mcast(ibv_qp*, const ibv_gid*, uint16_t) { return 0; }

}  // extern "C"
