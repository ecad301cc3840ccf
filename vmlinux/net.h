/* The addresses of a socket. */
#pragma once

#include "vmlinux/types.h"

struct in6_addr {
    u8 bytes[16];
};

struct sock_common {
    __be32 skc_daddr, skc_rcv_saddr;
    __be16 skc_dport;
    u16 skc_num;
    unsigned short skc_family;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
} KERNEL_TYPE;

struct sock {
    struct sock_common __sk_common;
    u16 sk_protocol;
} KERNEL_TYPE;

struct socket {
    struct sock *sk;
} KERNEL_TYPE;
