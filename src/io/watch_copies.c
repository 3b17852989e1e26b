/* Compares the copies of a file that ranks on different hosts may be reading. Each rank reads only
 * its share of the matrix, so a difference shows only in a checksum of each whole copy. */
#include "io/watch.h"

#include "core/memory.h"
#include "dist/comm/blame.h"
#include "dist/matrix/entries.h"
#include "dist/matrix/matrix.h"
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

enum { STEP_BYTES = 4 << 20 };

/* Ranks with equal identities see one file. */
typedef struct identity {
    int64_t host, device; /* 0 on a network file system, whose device differs by host */
    int64_t inode, size, modified, changed;
} identity;

typedef struct comparison {
    rg_team *team;
    identity *identities; /* for each rank */
    int64_t *checksums;   /* of each rank's part of its copy */
} comparison;

/* Any other kind is taken to be local, which may cost time but is safe. Copies on the disks of
 * identical hosts can agree in inode, size and times. */
static bool is_on_network(const char *name) {
    static const uint32_t kinds[] = {
        0x6969,     /* NFS */
        0x0bd00bd0, /* Lustre */
        0x47504653, /* GPFS */
        0x19830326, /* BeeGFS */
        0x00c36400, /* CephFS */
        0xaad7aaea, /* PanFS */
        0x18031977, /* WekaFS */
        0xff534d42, /* CIFS */
        0xfe534d42, /* SMB2 */
    };
    struct statfs about;
    if (statfs(name, &about) != 0)
        return false;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if ((uint32_t)about.f_type == kinds[i])
            return true;
    return false;
}

/* Containers on different hosts may have one name, so the kernel's random boot ID counts too. */
static int64_t host_number(void) {
    struct {
        struct utsname names;
        char boot[36];
    } host = {0};
    (void)uname(&host.names);
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        (void)!read(file, host.boot, sizeof host.boot);
        close(file);
    }
    return (int64_t)crc32(0, (const Bytef *)&host, sizeof host);
}

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static identity identify(const rg_watched *file) {
    bool local = !is_on_network(file->name);
    return (identity){.host = local ? host_number() : 0,
                      .device = local ? (int64_t)file->about.st_dev : 0,
                      .inode = (int64_t)file->about.st_ino,
                      .size = file->about.st_size,
                      .modified = nanoseconds(file->about.st_mtim),
                      .changed = nanoseconds(file->about.st_ctim)};
}

static bool share_a_copy(const comparison *self, int a, int b) {
    return memcmp(&self->identities[a], &self->identities[b], sizeof(identity)) == 0;
}

/* The ranks below `end` that see the same copy as `rank`. */
static int count_sharers(const comparison *self, int rank, int end) {
    int count = 0;
    for (int other = 0; other < end; other++)
        count += share_a_copy(self, rank, other);
    return count;
}

/* The ranks that see one copy take a part of it each, in rank order. */
static rg_status checksum_own_part(const comparison *self, const rg_watched *copy, int64_t *sum) {
    int rank = self->team->rank, part = count_sharers(self, rank, rank);
    int parts = (int)rg_most(count_sharers(self, rank, self->team->size), 1);
    int64_t at = rg_share_start(copy->about.st_size, parts, part);
    int64_t end = rg_share_start(copy->about.st_size, parts, part + 1);
    Bytef *buffer = NULL;
    int file = open(copy->name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return rg_fail(RG_BAD_INPUT, "cannot open the file: %s", strerror(errno));
    rg_status status = RG_OK;
    RG_CHECK(rg_host_alloc(STEP_BYTES, 1, &buffer, "comparing copies of a file"));
    for (; at < end; at += STEP_BYTES) {
        int64_t bytes = rg_least(STEP_BYTES, end - at);
        RG_CHECK(rg_team_poll(self->team));
        RG_CHECK(rg_read_at(file, buffer, bytes, at));
        *sum = (int64_t)crc32((uLong)*sum, buffer, (uInt)bytes);
    }
done:
    free(buffer);
    close(file);
    return status;
}

static uLong checksum_of_copy(const comparison *self, int rank) {
    int64_t size = self->identities[rank].size;
    int parts = count_sharers(self, rank, self->team->size);
    uLong sum = 0;
    for (int other = 0, part = 0; part < parts; other++) {
        if (!share_a_copy(self, rank, other))
            continue;
        int64_t begin = rg_share_start(size, parts, part++);
        sum = crc32_combine(sum, (uLong)self->checksums[other],
                            rg_share_start(size, parts, part) - begin);
    }
    return sum;
}

static rg_status refuse_copy(const char *how) {
    return rg_fail(RG_BAD_INPUT,
                   "the ranks see different files by this name; copy one file to every host, or "
                   "use a shared file system: this copy differs from rank 0's in %s",
                   how);
}

static rg_status compare_file(const comparison *self, const rg_watched *file) {
    rg_team *team = self->team;
    identity mine = identify(file);
    RG_TRY(rg_team_allgather(team, (const int64_t *)&mine, sizeof mine / sizeof(int64_t),
                             (int64_t *)self->identities));
    if (count_sharers(self, 0, team->size) == team->size)
        return RG_OK;
    bool same = mine.size == self->identities[0].size;
    RG_TRY(rg_agree_blaming(team, same ? RG_OK : refuse_copy("size")));
    int64_t sum = 0;
    RG_TRY(rg_agree_blaming(team, checksum_own_part(self, file, &sum)));
    RG_TRY(rg_team_allgather(team, &sum, 1, self->checksums));
    same = checksum_of_copy(self, team->rank) == checksum_of_copy(self, 0);
    return rg_agree_blaming(team, same ? RG_OK : refuse_copy("its contents"));
}

rg_status rg_watch_compare(rg_team *team, rg_status status, rg_watch *watch) {
    if (team->size == 1)
        return status;
    comparison self = {.team = team};
    if (status == RG_OK)
        status = rg_host_alloc(team->size, sizeof(identity), &self.identities, "comparing files");
    if (status == RG_OK)
        status = rg_host_alloc(team->size, sizeof(int64_t), &self.checksums, "comparing files");
    int64_t most = watch->count;
    RG_CHECK(rg_agree_max_blaming(team, status, &most, 1));
    if (watch->count < most)
        status =
            rg_fail(RG_BAD_INPUT, "a file that other ranks read is missing or is no plain file");
    RG_CHECK(rg_agree_blaming(team, status));
    for (; self.checksums && watch->compared < watch->count; watch->compared++)
        RG_CHECK(rg_watch_locate(compare_file(&self, &watch->files[watch->compared]), watch,
                                 watch->compared));
done:
    free(self.identities);
    free(self.checksums);
    return status;
}
