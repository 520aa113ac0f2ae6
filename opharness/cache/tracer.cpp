// Preloaded into every program of a build, it logs the files and variables that the program asks
// for. tracing.py reads the log. This code also runs between vfork and exec, so it never allocates.
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

namespace {

enum Kind : char {
  kRead = 'R',
  kLook = 'S',
  kList = 'L',
  kWrite = 'W',
  kTouched = 'T',  // its mode or times were set, so its stamp moved and its content did not
  kVariable = 'E',
  kArgument = 'A',
  kExec = 'X',     // a program is about to start,
  kStarted = 'P',  // and it did so with this library in it, or failed to start
};

char log_path[PATH_MAX], program_path[PATH_MAX];
const char* program = "";
bool is_ready;

struct KeepErrno {
  int saved = errno;
  ~KeepErrno() { errno = saved; }
};

const char* Variable(const char* name) {
  size_t length = strlen(name);
  for (char** entry = environ; entry && *entry; ++entry) {
    if (!strncmp(*entry, name, length) && (*entry)[length] == '=') return *entry + length + 1;
  }
  return nullptr;
}

const char* BaseName(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

// Another library's constructor may call in before ours has run.
bool IsOn() {
  if (!is_ready && environ) {
    if (const char* path = Variable("OPHARNESS_TRACE")) snprintf(log_path, PATH_MAX, "%s", path);
    syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program_path, PATH_MAX - 1);
    program = BaseName(program_path);
    is_ready = true;
  }
  return log_path[0];
}

void Log(Kind kind, const char* subject, const char* stamp = "") {
  KeepErrno keep;
  if (!IsOn()) return;
  char head[NAME_MAX + 128];
  size_t length = snprintf(head, sizeof head, "%c\t%s\t%s\t", kind, program, stamp);
  iovec parts[] = {{head, length}, {const_cast<char*>(subject), strlen(subject) + 1}};
  // Opened each time, since a program may close or reuse any descriptor.
  long file = syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0 && errno == ENOENT) return;  // the program has outlived its build
  if (file < 0 || syscall(SYS_writev, file, parts, 2) != long(length + parts[1].iov_len)) {
    dprintf(2, "opharness: error: cannot write to %s: %m\n", log_path);
    _exit(1);  // a log with a hole would let a stale build pass
  }
  syscall(SYS_close, file);
}

void LogPath(Kind kind, int folder, const char* path) {
  KeepErrno keep;
  if (!path || !path[0] || !IsOn()) return;
  char whole[2 * PATH_MAX], stamp[96] = "";
  long length = 0;
  if (path[0] != '/') {
    char link[32] = "/proc/self/cwd";
    if (folder != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
    length = syscall(SYS_readlinkat, AT_FDCWD, link, whole, PATH_MAX);
    if (length <= 0 || whole[0] != '/') return;
    whole[length++] = '/';
  }
  snprintf(whole + length, PATH_MAX, "%s", path);
  struct stat status;
  if (syscall(SYS_newfstatat, AT_FDCWD, whole, &status, 0) == 0) {  // as stamp() in snapshot.py
    long changed = status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec;
    if (S_ISREG(status.st_mode) || kind == kList) {
      snprintf(stamp, sizeof stamp, "%lu:%ld:%ld", status.st_ino, status.st_size, changed);
    } else {
      strcpy(stamp, "there");
    }
  }
  Log(kind, whole, stamp);
}

// The file that exec will run, if there is one. With `search`, it looks along PATH as execvp does.
bool FindProgram(const char* name, bool search) {
  KeepErrno keep;
  if (!search || strchr(name, '/')) {
    LogPath(kLook, AT_FDCWD, name);
    return syscall(SYS_faccessat, AT_FDCWD, name, X_OK) == 0;
  }
  Log(kVariable, "PATH");
  const char* folders = Variable("PATH");
  for (const char* folder = folders ? folders : "/bin:/usr/bin";;) {
    char path[PATH_MAX];
    int length = strcspn(folder, ":");
    snprintf(path, sizeof path, "%.*s%s/%s", length, folder, length ? "" : ".", name);
    if (FindProgram(path, false)) return true;
    if (!folder[length]) return false;
    folder += length + 1;
  }
}

int LogLibrary(dl_phdr_info* library, size_t, void*) {
  if (library->dlpi_name[0] == '/') LogPath(kLook, AT_FDCWD, library->dlpi_name);
  return 0;
}

__attribute__((constructor)) void Start(int count, char** arguments) {
  KeepErrno keep;
  Log(kStarted, BaseName(reinterpret_cast<const char*>(getauxval(AT_EXECFN))));
  // The object cache reports what its command read, and not its own files.
  if (count > 1 && !strcmp(arguments[1], "-Xopharness-untraced")) log_path[0] = 0;
  LogPath(kLook, AT_FDCWD, program_path);
  dl_iterate_phdr(LogLibrary, nullptr);
  for (int at = 1; at < count; ++at) Log(kArgument, arguments[at]);
  if (count < 2 || !strcmp(arguments[1], "-")) Log(kArgument, "<no script>");
}

__attribute__((destructor)) void End() { dl_iterate_phdr(LogLibrary, nullptr); }  // from dlopen

const char* Text(long argument) { return reinterpret_cast<const char*>(argument); }

int Flags(const char* mode) {
  if (mode[0] == 'w') return O_WRONLY;
  return strchr(mode, '+') ? O_RDWR : mode[0] == 'r' ? O_RDONLY : O_WRONLY;
}

void LogOpen(int folder, long path, int flags) {
  if ((flags & O_ACCMODE) != O_WRONLY) LogPath(kRead, folder, Text(path));
  if ((flags & O_ACCMODE) != O_RDONLY && (flags & O_TMPFILE) != O_TMPFILE) {
    LogPath(kWrite, folder, Text(path));
  }
}

// What is read through a link in the build tree is found afterwards, if the link is still there.
void LogLinkTarget(long target) {
  if (Text(target)[0] == '/') LogPath(kLook, AT_FDCWD, Text(target));
}

}  // namespace

// On x86_64 and aarch64 these functions take up to six arguments, all in integer registers. So one
// signature passes on any of them. The assembler's name avoids a clash with libc's declaration.
#define DEFINE(name)                                                                \
  extern "C" long traced_##name(long, long, long, long, long, long) __asm__(#name); \
  long traced_##name(long a, long b, long c, long d, long e, long f)
#define NEXT(name)                                                                \
  [&] {                                                                           \
    static void* next;                                                            \
    if (!next) next = dlsym(RTLD_NEXT, #name);                                    \
    if (!next) return errno = ENOSYS, -1L; /* a program is probing an old libc */ \
    return reinterpret_cast<decltype(&traced_##name)>(next)(a, b, c, d, e, f);    \
  }()
#define BEFORE(name, action) \
  DEFINE(name) {             \
    action;                  \
    return NEXT(name);       \
  }
#define ON_SUCCESS(name, action) \
  DEFINE(name) {                 \
    int status = NEXT(name);     \
    if (status == 0) action;     \
    return status;               \
  }
#define AND_64(macro, name, ...) macro(name, __VA_ARGS__) macro(name##64, __VA_ARGS__)
#define PATH(kind, path) LogPath(kind, AT_FDCWD, Text(path))
#define PATH_AT(kind, folder, path) LogPath(kind, folder, Text(path))

#define TOUCH(name, folder, path)                     \
  DEFINE(name) {                                      \
    PATH_AT(kLook, folder, path);                     \
    int status = NEXT(name);                          \
    if (status == 0) PATH_AT(kTouched, folder, path); \
    return status;                                    \
  }

// Programs built for glibc before 2.33 call these, which dlsym cannot find in a newer one.
#define OLD_STAT(name, folder, path, status, flags)              \
  DEFINE(name) {                                                 \
    PATH_AT(kLook, folder, path);                                \
    return syscall(SYS_newfstatat, folder, path, status, flags); \
  }

// exec returns only if it fails; posix_spawn returns zero if it does not.
#define EXEC(name, path, search)                                 \
  DEFINE(name) {                                                 \
    bool is_found = FindProgram(Text(path), search);             \
    if (is_found) Log(kExec, BaseName(Text(path)));              \
    int status = NEXT(name);                                     \
    if (is_found && status) Log(kStarted, BaseName(Text(path))); \
    return status;                                               \
  }

#define EXEC_LIST(name, with_array, has_environment)                                     \
  extern "C" int traced_##name(const char*, ...) __asm__(#name);                         \
  int traced_##name(const char* path, ...) {                                             \
    char* arguments[1024] = {};                                                          \
    va_list list;                                                                        \
    va_start(list, path);                                                                \
    for (int at = 0; at < 1023 && (arguments[at] = va_arg(list, char*));) ++at;          \
    char** environment = has_environment ? va_arg(list, char**) : environ;               \
    va_end(list);                                                                        \
    return traced_##with_array(long(path), long(arguments), long(environment), 0, 0, 0); \
  }

// glob reads folders through libc's inner calls, unless it is given others.
#define GLOB(name, unused)                                                           \
  DEFINE(name) {                                                                     \
    if (!(b & GLOB_ALTDIRFUNC)) {                                                    \
      auto* found = reinterpret_cast<glob_t*>(d);                                    \
      found->gl_opendir = reinterpret_cast<decltype(found->gl_opendir)>(opendir);    \
      found->gl_readdir = reinterpret_cast<decltype(found->gl_readdir)>(readdir);    \
      found->gl_closedir = reinterpret_cast<decltype(found->gl_closedir)>(closedir); \
      found->gl_stat = [](const char* path, struct stat* status) {                   \
        return int(traced___xstat(0, long(path), long(status), 0, 0, 0));            \
      };                                                                             \
      found->gl_lstat = [](const char* path, struct stat* status) {                  \
        return int(traced___lxstat(0, long(path), long(status), 0, 0, 0));           \
      };                                                                             \
      b |= GLOB_ALTDIRFUNC;                                                          \
    }                                                                                \
    return NEXT(name);                                                               \
  }

// clang-format off
AND_64(BEFORE, open, LogOpen(AT_FDCWD, a, b))
AND_64(BEFORE, openat, LogOpen(a, b, c))
BEFORE(__open_2, LogOpen(AT_FDCWD, a, b))
BEFORE(__open64_2, LogOpen(AT_FDCWD, a, b))
BEFORE(__openat_2, LogOpen(a, b, c))
BEFORE(__openat64_2, LogOpen(a, b, c))
AND_64(BEFORE, fopen, LogOpen(AT_FDCWD, a, Flags(Text(b))))
AND_64(BEFORE, freopen, LogOpen(AT_FDCWD, a, Flags(Text(b))))
AND_64(BEFORE, creat, PATH(kWrite, a))

AND_64(BEFORE, stat, PATH(kLook, a))
AND_64(BEFORE, lstat, PATH(kLook, a))
AND_64(BEFORE, fstatat, PATH_AT(kLook, a, b))
AND_64(OLD_STAT, __xstat, AT_FDCWD, b, c, 0)
AND_64(OLD_STAT, __lxstat, AT_FDCWD, b, c, AT_SYMLINK_NOFOLLOW)
AND_64(OLD_STAT, __fxstatat, b, c, d, e)
BEFORE(statx, PATH_AT(kLook, a, b))
BEFORE(access, PATH(kLook, a))
BEFORE(eaccess, PATH(kLook, a))
BEFORE(euidaccess, PATH(kLook, a))
BEFORE(faccessat, PATH_AT(kLook, a, b))
BEFORE(readlink, PATH(kLook, a))
BEFORE(__readlink_chk, PATH(kLook, a))
BEFORE(readlinkat, PATH_AT(kLook, a, b))
BEFORE(__realpath_chk, PATH(kLook, a))
BEFORE(canonicalize_file_name, PATH(kLook, a))
BEFORE(chdir, PATH(kLook, a))
// Before glibc 2.36, dlsym finds the oldest realpath, which does not allocate its result.
BEFORE(realpath, if (!b) return traced_canonicalize_file_name(a, b, c, d, e, f); PATH(kLook, a))

BEFORE(opendir, PATH(kList, a))
BEFORE(fdopendir, LogPath(kList, a, "."))
AND_64(BEFORE, scandir, PATH(kList, a))
AND_64(GLOB, glob, )
AND_64(BEFORE, ftw, Log(kExec, program))  // its walk cannot be followed
AND_64(BEFORE, nftw, Log(kExec, program))

TOUCH(chmod, AT_FDCWD, a)
TOUCH(fchmodat, a, b)
TOUCH(utimensat, a, b)

ON_SUCCESS(mkdir, PATH(kWrite, a))
ON_SUCCESS(mkdirat, PATH_AT(kWrite, a, b))
ON_SUCCESS(rmdir, PATH(kWrite, a))
ON_SUCCESS(remove, PATH(kWrite, a))
ON_SUCCESS(unlink, PATH(kWrite, a))
ON_SUCCESS(unlinkat, PATH_AT(kWrite, a, b))
ON_SUCCESS(rename, (PATH(kLook, a), PATH(kWrite, a), PATH(kWrite, b)))
ON_SUCCESS(renameat, (PATH_AT(kLook, a, b), PATH_AT(kWrite, a, b), PATH_AT(kWrite, c, d)))
ON_SUCCESS(renameat2, (PATH_AT(kLook, a, b), PATH_AT(kWrite, a, b), PATH_AT(kWrite, c, d)))
ON_SUCCESS(link, (PATH(kLook, a), PATH(kWrite, b)))
ON_SUCCESS(linkat, (PATH_AT(kLook, a, b), PATH_AT(kWrite, c, d)))
ON_SUCCESS(symlink, (LogLinkTarget(a), PATH(kWrite, b)))
ON_SUCCESS(symlinkat, (LogLinkTarget(a), PATH_AT(kWrite, b, c)))

BEFORE(system, Log(kExec, "sh"))
BEFORE(popen, Log(kExec, "sh"))
EXEC(execv, a, false)
EXEC(execve, a, false)
EXEC(execvp, a, true)
EXEC(execvpe, a, true)
EXEC(posix_spawn, b, false)
EXEC(posix_spawnp, b, true)
EXEC_LIST(execl, execve, false)
EXEC_LIST(execle, execve, true)
EXEC_LIST(execlp, execvpe, false)
// clang-format on

// dlsym may itself call getenv, so these two do not pass the call on.
DEFINE(getenv) {
  Log(kVariable, Text(a));
  return long(Variable(Text(a)));
}

DEFINE(secure_getenv) { return traced_getenv(a, b, c, d, e, f); }
