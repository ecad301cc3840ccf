/* Open files and their names. */
#pragma once

#include "vmlinux/types.h"

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFDIR 0040000
#define S_IFCHR 0020000
#define S_IFIFO 0010000

struct super_block {
    u32 s_dev;
    unsigned long s_magic;
    struct block_device *s_bdev;
} KERNEL_TYPE;

struct inode {
    unsigned short i_mode;
    struct super_block *i_sb;
    unsigned long i_ino;
    u32 i_rdev;
    u32 i_generation;
} KERNEL_TYPE;

struct qstr {
    u32 len;
    const unsigned char *name;
} KERNEL_TYPE;

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
} KERNEL_TYPE;

struct vfsmount {
    struct dentry *mnt_root;
} KERNEL_TYPE;

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
} KERNEL_TYPE;

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
} KERNEL_TYPE;

struct fs_struct {
    struct path root, pwd;
} KERNEL_TYPE;

struct file {
    struct path f_path;
    struct inode *f_inode;
    struct address_space *f_mapping;
    void *private_data;
} KERNEL_TYPE;

struct kiocb {
    struct file *ki_filp;
} KERNEL_TYPE;

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
} KERNEL_TYPE;

struct files_struct {
    struct fdtable *fdt;
} KERNEL_TYPE;
