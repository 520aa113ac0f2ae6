// Notes the addresses that torch_npu frees. This cannot be a ctypes callback: a tensor may be
// freed while a Python exception is on its way up, and a callback would destroy that exception.
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>

namespace {

struct Node {
  void* address;
  Node* next;
};

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
Node* head = nullptr;

}  // namespace

extern "C" void opharness_note_freed(void* address, size_t, int, void*) {
  Node* node = static_cast<Node*>(malloc(sizeof(Node)));
  if (node == nullptr) return;
  pthread_mutex_lock(&mutex);
  *node = {address, head};
  head = node;
  pthread_mutex_unlock(&mutex);
}

// Null when there are no more.
extern "C" void* opharness_take_freed() {
  pthread_mutex_lock(&mutex);
  Node* node = head;
  if (node != nullptr) head = node->next;
  pthread_mutex_unlock(&mutex);
  void* address = node ? node->address : nullptr;
  free(node);
  return address;
}
