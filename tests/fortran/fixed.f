C     mpif.h suits fixed form too.
! run: 2
! bindings: header
      PROGRAM FIXED
      IMPLICIT NONE
      INCLUDE 'mpif.h'
      INTEGER RANKS, IERROR

      CALL MPI_INIT(IERROR)
      CALL MPI_ALLREDUCE(1, RANKS, 1, MPI_INTEGER, MPI_SUM,
     &                   MPI_COMM_WORLD, IERROR)
      IF (RANKS .NE. 2) STOP 1
      CALL MPI_FINALIZE(IERROR)
      END
