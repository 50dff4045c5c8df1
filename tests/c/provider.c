// The least that a provider can be: one device whose arrays are in host memory. It does all its work
// at once, so its streams and events are null, and it runs no programs.
//
//     cc -shared -fPIC -I include provider.c -o libhalogrid_example.so

#include <stdlib.h>
#include <string.h>

#include "halogrid.h"

#ifndef NAME
#define NAME "example"
#endif
#ifndef KIND
#define KIND HG_KIND_OTHER
#endif
// What a real provider would do to load its driver.
#ifndef LOAD_DRIVER
#define LOAD_DRIVER
#endif

static HgText text(const char *string) {
    return (HgText){string, strlen(string)};
}

static HgStatus fail(const HgSink *error, HgStatus status, const char *message) {
    error->write(error->context, text(message));
    return status;
}

static HgStatus list(void *context, const HgHost *host, void (*report)(void *, const HgDeviceInfo *),
                     void *devices, const HgSink *error) {
    LOAD_DRIVER;
    host->log(3, text(NAME), text("listing from C"));
    HgDeviceInfo info = {.size = sizeof info, .name = text("Plain " NAME), .kind = KIND,
                         .features = HG_FEATURE_F64 | HG_FEATURE_F16, .alignment = 16};
    report(devices, &info);
    return HG_OK;
}

static HgStatus open_device(void *context, uint32_t index, HgDevice **device, const HgSink *error) {
    *device = NULL;
    return HG_OK;
}

static void close_device(HgDevice *device) {}

static HgStatus allocate_host(HgDevice *device, size_t bytes, void **memory, const HgSink *error) {
    *memory = malloc(bytes);
    return *memory ? HG_OK : fail(error, HG_ERROR_OUT_OF_MEMORY, "malloc failed");
}

static void free_host(HgDevice *device, void *memory, size_t bytes) {
    free(memory);
}

static HgStatus allocate(HgDevice *device, HgShape shape, HgBuffer **buffer, size_t *pitch,
                         const HgSink *error) {
    *pitch = (shape.row_bytes + 15) / 16 * 16;
    return allocate_host(device, *pitch * shape.rows, (void **)buffer, error);
}

static void free_buffer(HgDevice *device, HgBuffer *buffer) {
    free(buffer);
}

static char *address(HgPlace place) {
    return (char *)place.buffer + place.offset;
}

static HgStatus copy_rows(char *to, size_t to_pitch, const char *from, size_t from_pitch, HgShape shape) {
    for (size_t row = 0; row < shape.rows; row++) {
        memcpy(to + row * to_pitch, from + row * from_pitch, shape.row_bytes);
    }
    return HG_OK;
}

static HgStatus zero(HgDevice *device, HgStream *stream, HgPlace to, HgShape shape, const HgSink *error) {
    for (size_t row = 0; row < shape.rows; row++) {
        memset(address(to) + row * to.pitch, 0, shape.row_bytes);
    }
    return HG_OK;
}

static HgStatus upload(HgDevice *device, HgStream *stream, HgPlace to, const void *from, size_t pitch,
                       HgShape shape, const HgSink *error) {
    return copy_rows(address(to), to.pitch, from, pitch, shape);
}

static HgStatus download(HgDevice *device, HgStream *stream, void *to, size_t pitch, HgPlace from,
                         HgShape shape, const HgSink *error) {
    return copy_rows(to, pitch, address(from), from.pitch, shape);
}

static HgStatus copy(HgDevice *device, HgStream *stream, HgPlace to, HgPlace from, HgShape shape,
                     const HgSink *error) {
    return copy_rows(address(to), to.pitch, address(from), from.pitch, shape);
}

static HgStatus create_stream(HgDevice *device, HgStream **stream, const HgSink *error) {
    *stream = NULL;
    return HG_OK;
}

static void destroy_stream(HgDevice *device, HgStream *stream) {}

static HgStatus synchronise(HgDevice *device, HgStream *stream, const HgSink *error) {
    return HG_OK;
}

static HgStatus record(HgDevice *device, HgStream *stream, HgEvent **event, const HgSink *error) {
    *event = NULL;
    return HG_OK;
}

static HgStatus wait_event(HgDevice *device, HgStream *stream, HgEvent *event, const HgSink *error) {
    return HG_OK;
}

static HgStatus query(HgDevice *device, HgEvent *event, bool block, bool *complete, const HgSink *error) {
    *complete = true;
    return HG_OK;
}

static void destroy_event(HgDevice *device, HgEvent *event) {}

static const HgDeviceTable DEVICES = {sizeof DEVICES, list, open_device, close_device};
static const HgMemoryTable MEMORY = {sizeof MEMORY, allocate, free_buffer, allocate_host, free_host,
                                     zero, upload, download, copy};
static const HgStreamTable STREAMS = {sizeof STREAMS, create_stream, destroy_stream, synchronise,
                                      record, wait_event, query, destroy_event};
static const HgProvider PROVIDER = {.size = sizeof PROVIDER, .name = NAME, .devices = &DEVICES,
                                    .memory = &MEMORY, .streams = &STREAMS};

uint32_t halogrid_provider(uint32_t host_version, const HgProvider **provider) {
    if (host_version == HG_ABI_VERSION) {
        *provider = &PROVIDER;
    }
    return HG_ABI_VERSION;
}
