/* The type of every ring record, by the folder of bpf/ that sends it and declares its struct. */
#pragma once

enum record_type {
    /* calls */
    RECORD_CALL_ENTRY = 1, /* struct call_entry; `detail` is the call's index */
    RECORD_CALL_EXIT,      /* struct call_exit; the same */
    RECORD_CALL_AGAIN,     /* struct call_entry: arguments that could not be read on entry */
    RECORD_FORK,           /* struct record; `detail` is the child process */
    RECORD_EXEC,           /* struct exec_record; `detail` is the thread's ID before */
    RECORD_THREAD_EXIT,    /* struct thread_exit; `detail` is the wait status */
    RECORD_SIGNAL,         /* struct record; `detail` is the signal */
    RECORD_CALL_LATE,      /* struct call_entry, sent with its exit or by a scan */
    RECORD_CALL_FOUND,     /* struct call_entry: a call that was open as the trace began or ended */
    RECORD_THREAD_NAME,    /* struct thread_name */

    /* flow */
    RECORD_BLOCK_ISSUE = 16, /* struct block_record */
    RECORD_BLOCK_DONE,       /* the same; `detail` is the errno */
    RECORD_FUNCTION,         /* struct function_record; `detail` is the function */
    RECORD_SCRIPT,           /* struct script_record */
    RECORD_IO_WAIT,          /* struct io_wait */
    RECORD_EXPLANATION,      /* struct explanation_record */
    RECORD_PROBES_OFF,       /* struct probes_off_record; `detail` is the function */

    /* iotop */
    RECORD_EXIT = 32,       /* struct exit_record */
    RECORD_TITLE,           /* struct title_record */
    RECORD_REQUEST,         /* struct request_record */
    RECORD_PATH,            /* struct path_record */
    RECORD_IO_LAST_READING, /* struct io_last_reading */
    RECORD_OOM_KILL,        /* struct oom_kill_record */
    RECORD_IO_REQUEST,      /* struct io_request_record */
    RECORD_IO_TITLE,        /* struct io_title_record */

    /* linetime */
    RECORD_WRITE = 48, /* struct write_record; `detail` is the descriptor */
    RECORD_WILL_WRITE, /* struct record */
    RECORD_THREAD,     /* struct thread_record; `detail` is its creator, or 0 */
    RECORD_RUNS,       /* struct record */
    RECORD_PAUSES,     /* struct record; `detail` is an enum pause_reason */
    RECORD_WOKEN,      /* struct wake_record; `detail` is the waker, or 0 */
    /* These three are a struct call_entry, with the call's index as `detail`. */
    RECORD_SLEEPS_IN_CALL,
    RECORD_WAITS_FOR_DISK,
    RECORD_FOUND_IN_CALL, /* as the trace began */

    /* stacksample */
    STACK_PAGE = 64, /* `detail` counts the pages of one sample from 0 */
    STACK_SAMPLE,    /* follows its pages, and `detail` says how many they are */
    STACK_FORK,      /* `detail` is the child's PID */
    STACK_EXEC,
    STACK_EXIT,

    /* stacks */
    RECORD_STACK_PAGE = 72,   /* struct stack_page_record */
    RECORD_STACK,             /* struct stack_record */
    RECORD_MEMORY_FREED = 76, /* struct freed_record */

    /* process */
    RECORD_PROCESS_FORK = 80, /* struct process_record */
    RECORD_PROCESS_EXEC,      /* struct process_exec_record */
    RECORD_PROCESS_EXIT,      /* struct process_record */

    /* runtimes */
    RECORD_RUNTIME_FIRST = 96,
    RECORD_HEAP_STACK = RECORD_RUNTIME_FIRST, /* struct heap_stack_record */
    RECORD_HEAP_FRAMES,                       /* struct heap_frames_record */
    RECORD_HEAP_CODE,                         /* struct heap_code_record */
    RECORD_RUNTIME_LAST = 103,

    /* waits */
    RECORD_SLEEP = 104, /* struct sleep_record */
    RECORD_SLEPT_IN,    /* struct call_entry: the call of the sleep that follows */

    /* requests */
    RECORD_CONNECTION = 120, /* struct connection_record */
    RECORD_TRANSFER,         /* struct transfer_record */
    RECORD_DISCONNECT,       /* struct transfer_record */
    RECORD_REQUESTS_EXIT,    /* struct record; `detail` says that the process has ended too */
    RECORD_REQUESTS_FORK,    /* struct record; `detail` is the child */
    RECORD_LOADS_OPENSSL,    /* struct record */
    RECORD_REQUESTS_LAST = 135,
};
