/*
 * Turns the records of bpf/calls/calls.bpf.h into text. A command that uses it includes that header
 * in its BPF object, fills `calls_config` with calls_plan(), calls syscall_hooks_choose(), and
 * keeps a struct descriptors for each thread. Each size must be at least that of the record's
 * struct.
 */
#pragma once

#include "calls/descriptors.h"
#include "calls/syscalls.h"

/* Start it as CALL_TEXT_EMPTY. It owns its buffers, and can be used again and again. */
struct call_text {
    struct out args;       /* escaped, without the brackets */
    struct out path;       /* what the call acts on, unescaped; may be empty */
    struct out other_path; /* the same: the second file of a rename, say, or a socket's path */
    struct out address;    /* the socket address that the call was given, escaped; may be empty */
    int fd;                /* its first descriptor, or -1 */
    uint32_t disk;         /* what a sync call waits for; 0 if that could be any disk */
    /* Some memory was not there. A RECORD_CALL_AGAIN or a RECORD_EXEC will follow, if it fits. */
    bool is_incomplete;
};

#define CALL_TEXT_EMPTY                                                                            \
    ((struct call_text){.args = OUT_MEMORY,                                                        \
                        .path = OUT_MEMORY,                                                        \
                        .other_path = OUT_MEMORY,                                                  \
                        .address = OUT_MEMORY,                                                     \
                        .fd = -1})

void call_text_clear(struct call_text *text);
void call_text_free(struct call_text *text);

/* For any record that is a struct call_entry. */
void decode_entry(struct call_text *text, struct descriptors *descriptors,
                  const struct call_entry *entry, size_t size_bytes);

/*
 * Appends the result as people read it: "4096", "3</etc/hosts>", "-1 ENOENT (No such file or
 * directory)", "0 [3, 4]". Returns false, and appends nothing, if that is just the number.
 */
bool decode_exit(struct out *result, struct descriptors *descriptors, const struct call_exit *exit,
                 size_t size_bytes);

/* Points into the record. `words` is the arguments, each but perhaps the last with a NUL. */
struct exec_text {
    const char *path, *words;
    size_t path_bytes, words_bytes;
    bool is_cut;
};
struct exec_text decode_exec(const struct exec_record *exec, size_t size_bytes);
/* Fills in an execve whose arguments could not be read on entry. */
void complete_exec(struct call_text *text, const struct exec_text *exec);

/* Writes NUL-separated words through `escape`, one of those in core/escape.h. */
void write_words(struct out *out, const char *words, size_t size_bytes, const char *separator,
                 void (*escape)(struct out *, const char *, size_t));
